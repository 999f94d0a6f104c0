"""Findings → tasks."""
