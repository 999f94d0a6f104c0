"""The pages of conversations and their findings."""
