"""Lenient access to the fields of a record, however its writer spelled them."""

import math
import re
from functools import cache, lru_cache, partial
from typing import Any

from mulligan.core.jsontext import as_number, python_literal, unwrap
from mulligan.records.record import Unreadable

Json = dict[str, Any]
_PYTHON_LITERAL = re.compile(r"[\[{\s]+'")


@lru_cache(maxsize=4096)
def plain_name(key: str) -> str:
    """`conversation_id`, `conversationId` and `Conversation ID` all give `conversationid`."""
    return "".join(filter(str.isalnum, str(key))).lower()


def by_plain_name(value: dict[str, Any]) -> dict[str, Any]:
    return {plain_name(key): inner for key, inner in value.items()}


def first(value: Json, *keys: str) -> Any:
    """The value of the first key that is neither null nor an empty string."""
    for key in keys:
        if (found := value.get(key)) is not None and found != "":
            return found
    return None


def is_set(flag: Any) -> bool:
    """Whether a flag is on; a table spells it as text."""
    if isinstance(flag, str):
        return flag.strip().lower() not in ("", "false", "0", "no", "null", "none", "nan")
    return bool(flag)


def cell(value: Any) -> Any:
    """A value that a table may hold as JSON, or as Python prints it."""
    if not isinstance(value, str):
        return value
    value = unwrap(value)
    if isinstance(value, str) and value.startswith(("[{'", "{'", "['")):
        return python_literal(value) or value
    return value


def fields_of(value: Any) -> Json:
    """An object's fields by their plain names; none for anything else."""
    value = cell(value)
    return by_plain_name(value) if isinstance(value, dict) else {}


def name_of(value: Any) -> str:
    """An id as text. A dataframe makes 7.0 of 7."""
    if isinstance(value, float):
        value = int(value) if value.is_integer() else as_number(value)
    return "" if value is None or isinstance(value, dict | list) else str(value).strip()


def is_blank(value: Any) -> bool:
    """Tables write an absent value as null, as an empty cell or as NaN."""
    return value is None or value == "" or (isinstance(value, float) and math.isnan(value))


def pick(row: Any, *names: str) -> Any:
    """The first of these fields that is set, under its snake_case or its camelCase name."""
    if isinstance(row, dict):
        for spelling in _spellings(names):
            if spelling in row and not is_blank(row[spelling]):
                return row[spelling]
    return None


def has(row: dict[str, Any], *names: str) -> bool:
    """Whether any of these fields is there, even if null."""
    return not row.keys().isdisjoint(_spellings(names))


@cache
def _spellings(names: tuple[str, ...]) -> tuple[str, ...]:
    camel = partial(re.sub, r"_([a-z])", lambda match: match[1].upper())
    return tuple(dict.fromkeys(each for name in names for each in (name, camel(name))))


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
