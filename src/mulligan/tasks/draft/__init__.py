"""Finishing a task with a model."""
