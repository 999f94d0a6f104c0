"""Logs → conversations, in three independent steps: container, envelope, dialect."""
