"""Annotators measured against labels."""
