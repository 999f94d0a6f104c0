"""The synthetic shop, its customers, and its logs."""
