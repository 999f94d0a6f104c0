"""Validating arguments against a tool's JSON Schema."""

import re
import warnings
from contextvars import ContextVar
from functools import lru_cache, partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from mulligan.core.data import place
from mulligan.core.errors import describe
from mulligan.core.jsontext import canonical, dumps, loads
from mulligan.core.patterns import SlowPattern, search
from mulligan.core.wording import shorten

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

_VALIDATING = ContextVar("validating", default=False)


class _TimedRe:
    """`re` for jsonschema, which has no setting for it and runs patterns under four keywords.

    Whoever else uses jsonschema in this process still gets `re` itself.
    """

    def __getattr__(self, name: str) -> Any:
        if name == "search" and _VALIDATING.get():
            return partial(search, flags=0)
        return getattr(re, name)


def referred(reference: str, root: dict[str, Any]) -> Any:
    """What a `$ref` points to within `root`; an empty schema, if nothing."""
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    resolver = Registry[Any]().resolver_with_root(DRAFT202012.create_resource(root))
    try:
        return resolver.lookup(reference).contents
    except (Unresolvable, ValueError, TypeError, AttributeError):  # Or it leads through a scalar.
        return {}


def schema_problem(schema: dict[str, Any]) -> str | None:
    """Why `schema` is not a JSON Schema, if it is not."""
    return _schema_problem(dumps(schema))


def argument_problem(schema: dict[str, Any], arguments: dict[str, Any]) -> str | None:
    """How `arguments` break `schema`, if they can be shown to; or `SlowPattern`."""
    validating = _VALIDATING.set(True)
    try:
        return _argument_problem(dumps(schema), to_json(arguments))
    except SlowPattern:
        raise
    except Exception:  # Such as a `$ref` to nowhere or to itself, or a number that overflows.
        return None
    finally:
        _VALIDATING.reset(validating)


@lru_cache(maxsize=4096)  # Agents make the same calls again and again.
def _argument_problem(schema: str, arguments: bytes) -> str | None:
    from jsonschema.exceptions import best_match

    error = best_match(_validator(schema).iter_errors(loads(arguments)))
    # Checking a schema takes as long as many calls, so it waits until one seems to break it.
    if error is None or _schema_problem(schema):
        return None
    path = place(error.absolute_path)
    return shorten(f"{path}: {error.message}" if path else error.message, 300)


@lru_cache(maxsize=1024)
def _schema_problem(schema: str) -> str | None:
    from jsonschema import SchemaError

    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # Of [[:digit:]].
            _validator(schema).check_schema(loads(schema))
    except SchemaError as error:
        return shorten(f"{place(error.absolute_path)}: {error.message}", 200)
    except RecursionError:
        return "it is nested too deeply"
    except Exception as error:  # The library trusts `$schema`, and lets a pattern overflow.
        return shorten(describe(error), 200)
    return None


@lru_cache(maxsize=1024)
def _validator(text: str) -> "Validator":
    from jsonschema.validators import Draft202012Validator, validator_for
    from referencing import Registry

    for module in ("_keywords", "_legacy_keywords", "_utils"):
        vars(import_module(f"jsonschema.{module}"))["re"] = _TimedRe()
    schema = loads(canonical(loads(text)))  # Sorted, so that key order does not pick the message.
    kind = validator_for(schema, default=Draft202012Validator)
    # An empty registry, so that a `$ref` in a file never makes a request.
    validator: Validator = kind(schema, registry=Registry())
    return validator
