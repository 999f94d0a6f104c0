"""A conversation → a task, with no model."""
