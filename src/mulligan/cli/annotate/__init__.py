"""Commands that score a corpus, and measure who scored it."""
