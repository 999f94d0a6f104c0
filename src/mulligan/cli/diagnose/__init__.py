"""`mulligan diagnose`."""
