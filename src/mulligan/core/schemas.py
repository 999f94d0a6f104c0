"""Validating arguments against a tool's JSON Schema."""

from functools import lru_cache
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from mulligan.core.data import place
from mulligan.core.jsontext import canonical, loads
from mulligan.core.wording import shorten


def schema_problem(schema: dict[str, Any]) -> str | None:
    """Why `schema` is not a JSON Schema, if it is not."""
    compiled = _compile(canonical(schema))
    return compiled if isinstance(compiled, str) else None


def argument_problem(schema: dict[str, Any], arguments: dict[str, Any]) -> str | None:
    """How `arguments` break `schema`, if they can be shown to."""
    validator = _compile(canonical(schema))
    if isinstance(validator, str):
        return None
    try:
        error = best_match(validator.iter_errors(arguments))
    except (Unresolvable, RecursionError):
        return None
    if error is None:
        return None
    path = place(error.absolute_path)
    return shorten(f"{path}: {error.message}" if path else error.message, 300)


@lru_cache(maxsize=1024)
def _compile(text: bytes) -> Validator | str:
    schema = loads(text)
    kind = validator_for(schema, default=Draft202012Validator)
    try:
        kind.check_schema(schema)
    except SchemaError as error:
        return shorten(f"{place(error.absolute_path)}: {error.message}", 200)
    # An empty registry, so that a `$ref` in a file never makes a request.
    validator: Validator = kind(schema, registry=Registry())
    return validator
