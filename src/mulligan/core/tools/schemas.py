"""Validating arguments against a tool's JSON Schema."""

from functools import lru_cache
from itertools import repeat
from typing import TYPE_CHECKING, Any

from mulligan.core.data import place
from mulligan.core.errors import describe
from mulligan.core.jsontext import canonical, loads
from mulligan.core.wording import shorten

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

_TYPES = {
    str: ("string",),
    bool: ("boolean",),
    int: ("integer", "number"),
    float: ("number",),
    list: ("array",),
    dict: ("object",),
    type(None): ("null",),
}
_REMARKS = frozenset({"description", "title", "default", "examples", "$defs", "format"})


def schema_problem(schema: dict[str, Any]) -> str | None:
    """Why `schema` is not a JSON Schema, if it is not."""
    compiled = _compile(canonical(schema))
    return compiled if isinstance(compiled, str) else None


def argument_problem(schema: dict[str, Any], arguments: dict[str, Any]) -> str | None:
    """How `arguments` break `schema`, if they can be shown to."""
    if _plainly_fits(schema, arguments):
        return None
    from jsonschema.exceptions import best_match

    validator = _compile(canonical(schema))
    if isinstance(validator, str):
        return None
    try:
        error = best_match(validator.iter_errors(arguments))
    except Exception:  # Such as a `$ref` to nowhere or to itself, or a number that overflows.
        return None
    if error is None:
        return None
    path = place(error.absolute_path)
    return shorten(f"{path}: {error.message}" if path else error.message, 300)


def _plainly_fits(schema: Any, value: Any) -> bool:
    """Whether the commonest keywords show that it fits. A validator takes far longer."""
    if not isinstance(schema, dict):
        return False
    for keyword, rule in schema.items():
        if keyword == "type":
            if rule not in _TYPES.get(type(value), ()):
                return False
        elif keyword not in _REMARKS and not _keeps(keyword, schema, value):
            return False
    return True


def _keeps(keyword: str, schema: dict[str, Any], value: Any) -> bool:
    rule = schema[keyword]
    if isinstance(value, dict):
        if keyword == "properties" and isinstance(rule, dict):
            named = map(rule.get, value, repeat({}))
            return all(map(_plainly_fits, named, value.values()))
        if keyword == "required" and isinstance(rule, list):
            return all(map(list(value).__contains__, rule))
        if keyword == "additionalProperties":
            return isinstance(known := schema.get("properties"), dict) and value.keys() <= {*known}
    if keyword == "items" and isinstance(value, list):
        return all(map(_plainly_fits, repeat(rule), value))
    return keyword == "enum" and isinstance(value, str) and isinstance(rule, list) and value in rule


@lru_cache(maxsize=1024)
def _compile(text: bytes) -> "Validator | str":
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.validators import validator_for
    from referencing import Registry

    try:
        schema = loads(text)
        kind = validator_for(schema, default=Draft202012Validator)
        kind.check_schema(schema)
    except SchemaError as error:
        return shorten(f"{place(error.absolute_path)}: {error.message}", 200)
    except RecursionError:
        return "it is nested too deeply"
    except Exception as error:  # The library trusts `$schema`, and lets a pattern overflow.
        return shorten(describe(error), 200)
    # An empty registry, so that a `$ref` in a file never makes a request.
    validator: Validator = kind(schema, registry=Registry())
    return validator
