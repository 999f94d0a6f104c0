"""The benchmark file."""
