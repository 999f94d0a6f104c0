"""Tracing formats → spans → conversations."""
