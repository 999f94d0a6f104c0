"""A small synthetic shop with working tools, and its rule-based support agents."""
