"""Keeping personal data and secrets out: redaction on the way in, stand-ins on the way out."""
