"""The project's words as typed data, and pure functions on them. No I/O."""
