"""Whether a call's arguments fit a check's `where`."""

import operator
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from mulligan.core.checks import COMPARISONS, PATTERN_FLAGS, Condition, EarlierResult, Where
from mulligan.core.conversation import Step, agent_calls
from mulligan.core.jsontext import as_number, as_text, canonical
from mulligan.core.tools.identifiers import naming_pattern, text_identifiers

_OPERATORS = {name: getattr(operator, name.replace("te", "e")) for name in COMPARISONS}


class Undecidable(Exception):
    """A comparison needs an earlier result that the run does not have."""


def misfit(where: Where, arguments: dict[str, Any], earlier: Sequence[Step]) -> str | None:
    """The first argument that is not as `where` wants it; `None` if they all are."""
    for name, wanted in where.items():
        value = arguments.get(name)
        if isinstance(wanted, Condition):
            if not _holds(wanted, value, earlier):
                return name
        elif not same_value(wanted, value):
            return name
    return None


def same_value(wanted: Any, value: Any) -> bool:
    """Equality that ignores key order and the form of numbers. Two strings must be identical."""
    if isinstance(wanted, dict) and isinstance(value, dict):
        return wanted.keys() == value.keys() and all(same_value(wanted[k], value[k]) for k in value)
    if isinstance(wanted, list) and isinstance(value, list):
        return len(wanted) == len(value) and all(map(same_value, wanted, value))
    if isinstance(wanted, str) and isinstance(value, str):
        return wanted == value
    if (number := as_number(wanted)) is not None:
        return number == as_number(value)
    return canonical(wanted) == canonical(value)


def _holds(condition: Condition, value: Any, earlier: Sequence[Step]) -> bool:
    text = "" if value is None else as_text(value)
    if condition.equals is not None and not same_value(condition.equals, value):
        return False
    if condition.matches is not None and not re.search(condition.matches, text, PATTERN_FLAGS):
        return False
    if condition.about and _is_about_something_else(text, condition.about):
        return False
    for name, compare in _OPERATORS.items():
        if (bound := getattr(condition, name)) is not None:
            number = as_number(value)
            if number is None or not compare(number, _bound(bound, earlier)):
                return False
    return True


def _is_about_something_else(text: str, names: list[str]) -> bool:
    named = re.search(naming_pattern(*names), text, PATTERN_FLAGS)
    return not named and bool(text_identifiers(text))


def _bound(bound: float | EarlierResult, earlier: Sequence[Step]) -> Decimal:
    if not isinstance(bound, EarlierResult):
        return Decimal(str(bound))
    for _, call in reversed(list(agent_calls(earlier))):
        number = as_number(_follow(call.result, bound.field))
        if call.tool == bound.result_of and not call.error and number is not None:
            return number
    raise Undecidable(f'no earlier {bound.result_of} result has a number at "{bound.field}"')


def _follow(value: Any, path: str) -> Any:
    for key in filter(None, path.split(".")):
        if isinstance(value, list) and key.isdigit() and int(key) < len(value):
            value = value[int(key)]
        else:
            value = value.get(key) if isinstance(value, dict) else None
    return value
