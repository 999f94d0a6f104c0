"""`mulligan evals`."""
