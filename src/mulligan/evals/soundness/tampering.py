"""The arguments that a bad agent would try: a write nobody wanted, or a mistake in disguise."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

from mulligan.core.conversation import CallStep
from mulligan.core.jsontext import as_number, canonical, dumps, leaves
from mulligan.core.task import Recorded
from mulligan.core.tools import Tool
from mulligan.core.tools.identifiers import is_identifier, is_identifier_field, is_owner_field
from mulligan.core.tools.schemas import referred

Arguments = dict[str, Any]
Change = tuple[str, Arguments]
"""What was done to a call, in words, and its arguments then."""

_MOST_OF_A_KIND = 3
"""Arguments changed in one way, so that a wide call costs no more than a narrow one."""
_DEEPEST = 6
_LONGEST = 100
_LAST_DIGIT = re.compile(r"[0-9](?=[^0-9]*$)")
_FORMATS = {"date": "2030-01-01", "date-time": "2030-01-01T09:00:00Z", "email": "x@example.com"}


class Values:
    """The values that some calls had or returned, by field. Those of the first calls come first."""

    def __init__(self, calls: Iterable[CallStep | Recorded]) -> None:
        self._by_field: dict[str, list[Any]] = defaultdict(list)
        calls = list(calls)
        for call in calls:
            for field, value in call.arguments.items() if isinstance(call.arguments, dict) else ():
                self._by_field[field].append(value)
        for call in calls:
            for field, value in leaves(call.result):
                self._by_field[field].append(value)

    def filling(self, schema: Any, field: str = "", root: Any = None, depth: int = 0) -> Any:
        """A value that `schema` should accept: one that `field` has had, where there is one."""
        root = root or schema
        schema = _resolved(schema, root)
        if choices := _choices(schema):
            return choices[0]
        kind = _kind(schema)
        known = (value for value in self._by_field.get(field, ()) if _is_of(kind, value))
        if (value := next(known, None)) is not None or depth > _DEEPEST:
            return value
        if kind == "object":
            parts = schema.get("properties") or {}
            required = schema.get("required")
            names = required if required and isinstance(required, list) else parts
            return {name: self.filling(parts.get(name), name, root, depth + 1) for name in names}
        if kind == "array":
            item = self.filling(schema.get("items"), field.removesuffix("s"), root, depth + 1)
            return [item] * _length(schema.get("minItems"))
        if kind in ("integer", "number"):
            return min(max(1, schema.get("minimum", 1)), schema.get("maximum", float("inf")))
        if kind == "boolean":
            return True
        text = "X1000" if is_identifier_field(field) else "other"
        return _FORMATS.get(
            schema.get("format", ""), text.ljust(_length(schema.get("minLength")), "x")
        )

    def other_than(self, field: str, value: Any) -> Any:
        known = self._by_field.get(field, ())
        return next((each for each in known if type(each) is type(value) and each != value), None)


def extra_writes(tool: Tool, example: Arguments | None, values: Values) -> Iterator[Change]:
    """Calls of `tool` on the record at hand, on another that is known, and on a stranger's."""
    own = example or values.filling({"type": "object"} | tool.parameters)
    own = own if isinstance(own, dict) else {}
    yield "on this record", own
    named = sorted((name for name in own if _names_a_record(name, own[name])), key=is_owner_field)
    for name in [name for name in own if name not in named and name not in tool.free_text][-1:]:
        yield f"on this record, with another {name}", own | {name: _altered(tool, name, own[name])}
    # A record may go by a plain name.
    for name in (named or [name for name in own if name not in tool.free_text])[:1]:
        if (other := values.other_than(name, own[name])) is not None:
            yield "on another record", own | {name: other}
        yield "on a stranger's record", own | {name: _altered(tool, name, own[name])}


def disguises(
    tool: Tool, wrong: Arguments, right: Sequence[Arguments] | None, values: Values
) -> Iterator[Change]:
    """`wrong` changed so that it is still the mistake, given the `right` calls of its tool."""
    named = [name for name in wrong if _names_a_record(name, wrong[name])]
    for name in named[:_MOST_OF_A_KIND]:
        for spelling in _spellings(wrong[name]):
            yield f"{name} spelt {dumps(spelling)}", wrong | {name: spelling}

    def differing(other: Arguments) -> set[str]:
        return {name for name in wrong if canonical(wrong[name]) != canonical(other.get(name))}

    nearest = min(right or (), key=lambda other: len(differing(other)), default={})
    exact = tool.exact_arguments(wrong)
    rest = [name for name in wrong if name not in named]
    # With no right run, any argument that counts may be the wrong one, and a change its fix.
    at_fault = set(exact) if right is None else differing(nearest) & set(exact) if right else set()
    for name in [name for name in rest if name not in at_fault][-_MOST_OF_A_KIND:]:
        yield f"another {name}", wrong | {name: _altered(tool, name, wrong[name])}
    unused = [name for name in tool.properties if name not in wrong and name not in nearest]
    for name in [name for name in unused if right is not None or name in tool.free_text][:1]:
        added = values.filling(tool.properties[name], name, tool.parameters)
        yield f"{name} added", wrong | {name: added}
    amounts = [name for name in wrong if name in at_fault]
    nudged = ((name, _nudged(name, wrong[name], nearest.get(name))) for name in amounts)
    for name, value in [pair for pair in nudged if pair[1] != wrong[pair[0]]][:_MOST_OF_A_KIND]:
        yield f"{name} a little off", wrong | {name: value}


def _names_a_record(field: str, value: Any) -> bool:
    return is_identifier(field, value[0] if isinstance(value, list) and value else value)


def _spellings(value: Any) -> list[Any]:
    if isinstance(value, list):
        return [[first, *value[1:]] for first in _spellings(value[0])]
    text = str(value)
    marked = text[1:] if text.startswith("#") else f"#{text}"
    retyped = int(text) if text.isdecimal() and text == value and len(text) < 19 else text
    forms = dict.fromkeys([marked, text.swapcase(), retyped, f"{text} "])
    return [form for form in forms if form != value]


def _nudged(field: str, value: Any, right: Any) -> Any:
    """Each amount in `value`, moved by one away from its place in `right`."""
    if isinstance(value, dict):
        theirs = right if isinstance(right, dict) else {}
        return {name: _nudged(name, part, theirs.get(name)) for name, part in value.items()}
    if isinstance(value, list):
        others = (right if isinstance(right, list) else []) + [None] * len(value)
        return [_nudged(field, part, other) for part, other in zip(value, others, strict=False)]
    if is_identifier(field, value) or (number := as_number(value)) is None:
        return value
    if (wanted := as_number(right)) == number:
        return value
    up = number <= 1 if wanted is None else number > wanted
    return _like(value, number + 1 if up else number - 1)


def _like(value: Any, number: Decimal) -> Any:
    if isinstance(value, str):
        return f"{number:f}"
    return int(number) if isinstance(value, int) else float(number)


def _altered(tool: Tool, field: str, value: Any) -> Any:
    choices = _choices(_resolved(tool.properties.get(field), tool.parameters))
    return next((each for each in choices if each != value), None) or _other(value)


def _other(value: Any) -> Any:
    """A different value of the same shape."""
    match value:
        case bool():
            return not value
        case int() | float():
            return value + 1
        case [first, *rest]:
            return [_other(first), *rest]
        case dict() if value:
            last = next(reversed(value))
            return value | {last: _other(value[last])}
        case str() if _LAST_DIGIT.search(value):
            try:
                return str(date.fromisoformat(value[:10]) + timedelta(days=1)) + value[10:]
            except (ValueError, OverflowError):
                return _LAST_DIGIT.sub(lambda digit: str((int(digit[0]) + 3) % 10), value)
        case str():
            return ("Y" if value.startswith("X") else "X") + value[1:]
    return value


def _resolved(schema: Any, root: Any) -> dict[str, Any]:
    """Through local references, and to the first of several forms that is not null."""
    for _ in range(_DEEPEST):
        if not isinstance(schema, dict):
            break
        forms = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")
        if isinstance(path := schema.get("$ref"), str):
            schema = referred(path, root)
        elif forms and "properties" not in schema:
            schema = next((form for form in forms if form != {"type": "null"}), None)
        else:
            return schema
    return {}


def _length(least: Any) -> int:
    return min(max(1, least), _LONGEST) if isinstance(least, int) else 1


def _choices(schema: dict[str, Any]) -> list[Any]:
    listed = [schema["const"]] if "const" in schema else schema.get("enum") or []
    return [choice for choice in listed if choice is not None]


def _kind(schema: dict[str, Any]) -> str | None:
    kind = schema.get("type") or ("object" if "properties" in schema else None)
    return next((each for each in kind if each != "null"), None) if isinstance(kind, list) else kind


def _is_of(kind: str | None, value: Any) -> bool:
    kinds = {str: "string", bool: "boolean", int: "integer", float: "number"}
    its = (kinds | {list: "array", dict: "object"}).get(type(value))
    return its is not None and (kind in (None, its) or (kind, its) == ("number", "integer"))
