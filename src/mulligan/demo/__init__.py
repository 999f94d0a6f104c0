"""A small synthetic shop with working tools, its rule-based support agent, and the tour."""
