"""A linear probe on an open model's hidden states, for telling wrong calls from right ones."""
