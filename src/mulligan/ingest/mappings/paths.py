"""Dotted paths into a record. They pass through JSON in cells, and a name may hold dots itself."""

from collections.abc import Iterator
from typing import Any, Final

from mulligan.core.jsontext import is_index
from mulligan.ingest.fields import Json, is_blank, plain_name, structured

ABSENT: Final = object()
_DEEPEST = 6


def at(value: Any, path: str) -> Any:
    """What `path` leads to, or `ABSENT`. Letter case and spaces in a name do not matter."""
    while path:
        value = structured(value)
        if isinstance(value, dict):
            if (step := _step(value, path)) is None:
                return ABSENT
            value, path = value[step[0]], step[1]
            continue
        index, _, path = path.partition(".")
        if not is_index(index, value):
            return ABSENT
        value = value[int(index)]
    return value


def _step(value: Json, path: str) -> tuple[str, str] | None:
    """The key that `path` starts with, and the rest."""
    if path in value:
        return path, ""
    parts = path.split(".")
    splits = [(".".join(parts[:n]), ".".join(parts[n:])) for n in range(len(parts), 0, -1)]
    for head, rest in splits:
        if head in value:
            return head, rest
    keys = {plain_name(key): key for key in value}
    return next(((keys[n], rest) for head, rest in splits if (n := plain_name(head)) in keys), None)


def spread(value: Any, path: str) -> Iterator[Any]:
    """`value` once for each item of the list at `path`, with that item in the list's place."""
    value = structured(value)
    if isinstance(value, list):
        for item in value:
            yield from spread(item, path)
    elif not path:
        if not is_blank(value):
            yield value
    elif isinstance(value, dict) and (step := _step(value, path)):
        key, rest = step
        for inner in spread(value[key], rest):
            yield value | {key: inner}


def fields_in(value: Any, prefix: str = "", depth: int = _DEEPEST) -> Json:
    """Every path that passes through no list, with its value. Objects are there too."""
    found = {}
    if depth and isinstance(value := structured(value), dict):
        for key, inner in value.items():
            found[prefix + key] = inner = structured(inner)
            found |= fields_in(inner, f"{prefix}{key}.", depth - 1)
    return found


def is_within(path: str, outer: str) -> bool:
    return f"{path}.".startswith(f"{outer}.")
