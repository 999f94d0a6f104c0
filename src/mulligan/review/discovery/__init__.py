"""Growing failure modes from the reasons of findings."""
