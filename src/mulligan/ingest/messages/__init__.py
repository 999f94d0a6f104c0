"""What providers and frameworks send and receive, whichever envelope or trace holds it."""
