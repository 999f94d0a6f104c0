"""Stored failure modes."""
