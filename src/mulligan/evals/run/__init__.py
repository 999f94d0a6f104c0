"""Playing trials, and saving them in a folder."""
