"""Getting one request to a provider, and a whole answer back."""
