"""Grading steps by a task's criteria."""
