"""Finding conversations by their words, facts and findings."""
