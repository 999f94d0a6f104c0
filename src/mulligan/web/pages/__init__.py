"""The pages. Each calls the functions that its command calls."""
