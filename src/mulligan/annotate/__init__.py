"""Taxonomy and conversations → scores, and what those scores are worth."""
