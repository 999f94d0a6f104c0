"""Runs → why a score misleads."""
