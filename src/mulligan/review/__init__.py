"""Conversations → findings → failure modes."""
