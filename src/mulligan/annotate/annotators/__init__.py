"""The annotators: free, paid, local, and a cascade of two."""
