"""Checks on what a Python caller passes, for whom no command line checks ranges and choices."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from mulligan.core.errors import BadOption, suggest

Choice = TypeVar("Choice", bound=str)


def several(given: object) -> list[Any]:
    """A repeatable parameter's values. One text is one value, not its letters."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def within(number: int, least: int, most: int | None, parameter: str) -> int:
    if number < least or (most is not None and number > most):
        allowed = f"at least {least:,}" if most is None else f"from {least:,} to {most:,}"
        raise BadOption(f"it must be {allowed}.", where=parameter)
    return number


def among(given: Sequence[str], choices: Sequence[Choice], parameter: str) -> list[Choice]:
    """The choices that are given, each once. None given stands for all."""
    for name in given:
        if name not in choices:
            advice = suggest(name, choices)
            raise BadOption(f'"{name}" is not allowed here.', where=parameter, advice=advice)
    return [choice for choice in choices if not given or choice in given]
