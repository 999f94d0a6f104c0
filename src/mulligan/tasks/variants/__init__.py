"""Variants of a task, whose right kind of reply is known by construction."""
