"""Answering a trial's calls from the recording."""
