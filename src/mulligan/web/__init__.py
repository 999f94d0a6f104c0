"""The server: a thin door onto the stages, over HTTP."""
