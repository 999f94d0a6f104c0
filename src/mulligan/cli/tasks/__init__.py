"""`mulligan tasks`."""
