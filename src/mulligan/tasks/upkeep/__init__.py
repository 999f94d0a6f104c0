"""Keeping tasks true as the agent and its tools change."""
