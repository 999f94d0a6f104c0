"""Ship or hold: a run against its baseline."""
