"""What is asked of a model: a chat, an answer of a given shape, or a yes or no."""
