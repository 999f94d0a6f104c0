"""Pulling from Langfuse's API."""
