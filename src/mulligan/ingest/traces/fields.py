"""Lenient access to the fields of a record, whichever way an exporter spelled them."""

import base64
import math
import re
from functools import cache
from typing import Any

from mulligan.core.jsontext import unwrap
from mulligan.ingest.messages.events import python_literal
from mulligan.records.record import Unreadable

_HEX = re.compile(r"[0-9a-fA-F]+")
_PYTHON_LITERAL = re.compile(r"[\[{\s]+'")


def is_blank(value: Any) -> bool:
    """Tables write an absent value as null, as an empty cell or as NaN."""
    return value is None or value == "" or (isinstance(value, float) and math.isnan(value))


def pick(row: Any, *names: str) -> Any:
    """The first of these fields that is set, under its snake_case or its camelCase name."""
    if isinstance(row, dict):
        for name in names:
            for spelling in _spellings(name):
                if spelling in row and not is_blank(row[spelling]):
                    return row[spelling]
    return None


def has(row: dict[str, Any], *names: str) -> bool:
    """Whether any of these fields is there, even if null."""
    return any(spelling in row for name in names for spelling in _spellings(name))


@cache
def _spellings(name: str) -> tuple[str, ...]:
    camel = re.sub(r"_([a-z])", lambda match: match[1].upper(), name)
    return (name,) if camel == name else (name, camel)


def label(row: Any, *names: str) -> str | None:
    """A field that holds a name or an id, as text."""
    value = pick(row, *names)
    return str(value) if isinstance(value, str | int | float) else None


def required(row: Any, *names: str) -> str:
    if (value := label(row, *names)) is None:
        raise Unreadable(f'it has no "{names[0]}"')
    return value


def structured(value: Any) -> Any:
    """The object or list that text holds as JSON or in Python's spelling; else `value`."""
    value = unwrap(value)
    if isinstance(value, str) and _PYTHON_LITERAL.match(value):
        return python_literal(value.strip()) or value
    return value


def mapping(value: Any) -> dict[str, Any]:
    value = structured(value)
    return value if isinstance(value, dict) else {}


def listed(value: Any) -> list[Any]:
    value = structured(value)
    return value if isinstance(value, list) else []


def objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in listed(value) if isinstance(item, dict)]


def labels(value: Any) -> list[str]:
    return [item for item in listed(value) if isinstance(item, str)]


def hex_id(value: Any, size: int) -> str | None:
    """An OpenTelemetry id of `size` bytes in hex, be it written in hex, base64 or decimal."""
    if isinstance(value, str) and value.isdecimal() and 2 * size < len(value) < 3 * size:
        value = int(value)
    if isinstance(value, int):
        value = f"{value % 256**size:x}"
    if not isinstance(value, str) or not value:
        return None
    digits = value.removeprefix("0x")
    if _HEX.fullmatch(digits):
        return digits.lower().zfill(2 * size) if digits.strip("0") else None
    try:
        raw = base64.b64decode(value + "=" * (-len(value) % 4), altchars=b"-_", validate=True)
    except ValueError:
        return value
    return hex_id(raw.hex(), size) if len(raw) == size else value
