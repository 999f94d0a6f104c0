"""Commands on findings, failure modes and labels."""
