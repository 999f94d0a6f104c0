"""Commands that fill the workspace and show what is in it."""
