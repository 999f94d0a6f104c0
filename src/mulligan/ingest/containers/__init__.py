"""Bytes → records."""
