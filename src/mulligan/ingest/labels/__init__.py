"""People's judgements of conversations, from files."""
