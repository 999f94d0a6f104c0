"""`mulligan tasks` commands that keep tasks true: mending gaps, editing, refreshing, retiring."""

from collections.abc import Callable

COMMANDS: dict[str, Callable[..., None]] = {}
