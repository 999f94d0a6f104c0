"""Turns and calls beyond a task's reference, and which of them people mind."""
