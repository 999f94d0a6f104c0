"""Review by a model."""
