"""A call's arguments or result, for somebody who reads no JSON."""

import re
from typing import Any, NamedTuple

from mulligan.core.jsontext import leaves, python_literal, unwrap

MOST_VALUES = 400
_MOST_LEVELS = 8
_WORDS = re.compile(r"[^\W\d_]+(?:_[^\W\d_]+)+")


class Outline(NamedTuple):
    value: Any
    left_out: int
    """How many values came after those, or lay deeper."""


def outline_of(value: Any) -> Outline:
    """As much of `value` as a page can show at once, with what its strings hold opened up."""
    room, left_out = MOST_VALUES, 0

    def kept(value: Any, level: int) -> Any:
        nonlocal room, left_out
        value = _opened(value)
        if not (isinstance(value, dict | list) and value):
            room -= 1
            return value
        some = {}
        for name, inner in value.items() if isinstance(value, dict) else enumerate(value):
            if room and level < _MOST_LEVELS:
                some[name] = kept(inner, level + 1)
            else:
                left_out += sum(1 for _ in leaves(inner)) or 1
        if not some:
            room -= 1
            return "…"
        return some if isinstance(value, dict) else list(some.values())

    return Outline(kept(value, 0), left_out)


def field_in_words(name: str) -> str:
    """`order id`. A name with a digit is left alone, since it may be a record's id."""
    return name.replace("_", " ") if _WORDS.fullmatch(name) else name


def value_in_words(value: Any) -> str:
    """On one line, as in `order id: 10482, items: (lamp; chair)`."""
    shown = outline_of(value)
    return _line(shown.value) + " …" * bool(shown.left_out)


def _line(value: Any, around: str = "{}") -> str:
    if value is None or value in ("", [], {}):
        return "nothing"
    if isinstance(value, dict):
        pairs = (f"{field_in_words(name)}: {_line(each, '({})')}" for name, each in value.items())
        return around.format(", ".join(pairs))
    if isinstance(value, list):
        return around.format(
            "; ".join(_line(e, "({})" if isinstance(e, list) else "{}") for e in value)
        )
    return ("yes" if value else "no") if isinstance(value, bool) else str(value)


def _opened(value: Any) -> Any:
    value = unwrap(value)
    if isinstance(value, str) and value.startswith(("{'", "[{'", "['")):
        return python_literal(value) or value
    return value
