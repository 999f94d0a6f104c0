"""One way to call a model: providers, retries, limits, cache and cost."""
