"""The usual checks, built from a few plain answers."""

import re
from typing import Any

from mulligan.core.checks import Called, Check, Condition, Not, Says
from mulligan.core.errors import MulliganError, suggest
from mulligan.core.jsontext import as_number, loads, unwrap
from mulligan.core.tools import Tool


def calling(tools: dict[str, Tool], name: str, argument: str, value: str, *, never: bool) -> Check:
    """A forbidden call counts even if it fails: the agent still tried."""
    if name not in tools:
        raise MulliganError("choose the tool that the check is about.")
    if bool(argument) != bool(value):
        raise MulliganError("give both an argument and its value, or neither.")
    known = tools[name].properties
    if argument and known and argument not in known:
        raise MulliganError(
            f'{name} has no argument "{argument}".', advice=suggest(argument, known)
        )
    where = {argument: _typed(value, known.get(argument))} if argument else {}
    called = Called(called=name, where=where, errors=never)
    return Not(not_=called) if never else called


def saying(words: str, *, never: bool) -> Check:
    """The words as they are, whole, with any spacing between them."""
    if not words.split():
        raise MulliganError("give the words that the check looks for.")
    pattern = r"\s+".join(map(re.escape, words.split()))
    # Scripts without spaces have no word edges to ask for.
    start, end = (
        r"\b" * (c.isascii() and c.isalnum()) for c in (words.strip()[i] for i in (0, -1))
    )
    says = Says(says=start + pattern + end)
    return Not(not_=says) if never else says


def _typed(text: str, schema: Any) -> Any:
    """`text` as the argument's type. A value of the wrong type would never match a call."""
    kind = schema.get("type") if isinstance(schema, dict) else None
    if kind == "string":
        return text
    value = unwrap(text)
    if text.lower() in ("true", "false"):
        value = loads(text.lower())
    if kind in ("number", "integer") and as_number(text) is None:
        raise MulliganError(f'this argument is a number, and "{text}" is not.')
    if kind == "boolean" and not isinstance(value, bool):
        raise MulliganError("this argument is either true or false.")
    if kind == "array" and not isinstance(value, list):
        raise MulliganError('this argument is a list. Write the whole of it, as in ["a", "b"].')
    if kind == "object" and not isinstance(value, dict):
        raise MulliganError('this argument is an object. Write the whole of it, as in {"a": 1}.')
    return Condition(equals=value) if isinstance(value, dict) else value
