"""Listening, guarding, and taking in live traces."""
