"""What differs by database."""
