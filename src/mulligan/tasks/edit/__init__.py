"""Changing tasks by hand."""
