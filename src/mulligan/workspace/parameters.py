"""Holding arguments to their annotations, since no command line does that for a Python caller."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, wraps
from inspect import Parameter, isclass, isfunction, signature
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from annotated_types import Ge, Le
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from mulligan.core.data import problems
from mulligan.core.errors import BadOption

Count = Annotated[int, Ge(1)]
Natural = Annotated[int, Ge(0)]
Amount = Annotated[float, Ge(0)]
Share = Annotated[float, Ge(0), Le(1)]
Names = str | Sequence[str]
Paths = str | Path | Iterable[str | Path]

_signature = cache(signature)
_WORDING = {
    "Input should be": "it must be",
    "greater than or equal to": "at least",
    "less than or equal to": "at most",
}


class Checked:
    """A public method of a subclass refuses, as a `BadOption`, what its annotations do not allow.

    Where they allow a sequence it is given a list, also for a lone value.
    """

    def __init_subclass__(cls) -> None:
        for name, member in list(vars(cls).items()):
            if isfunction(member) and (name == "__init__" or not name.startswith("_")):
                setattr(cls, name, _checking(member))


def several(given: object) -> list[Any]:
    """A repeatable parameter's values. A text or a model is one value, not its parts."""
    return (
        list(given)
        if isinstance(given, Iterable) and not isinstance(given, str | BaseModel)
        else [given]
    )


def printable_name(name: str | None) -> str | None:
    """The parameter `name`, without spaces around it."""
    if name is not None and not (name.strip() and name.isprintable()):
        raise BadOption("it needs a name in printable characters.", where="name")
    return name and name.strip()


def _checking(method: Callable[..., Any]) -> Callable[..., Any]:
    # Not `validate_call`, which would import every result's stage to read the return annotation.
    @wraps(method)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        call = _signature(method).bind(*arguments, **keywords)
        for name, value in call.arguments.items():
            call.arguments[name] = _argument(call.signature.parameters[name], value)
        return method(*call.args, **call.kwargs)

    return checked


def _argument(parameter: Parameter, value: Any) -> Any:
    kind = parameter.annotation
    handed_on = parameter.kind is parameter.VAR_KEYWORD  # To a method that checks them.
    if value is parameter.default or kind in (parameter.empty, Any) or handed_on:
        return value
    if parameter.kind is parameter.VAR_POSITIONAL:
        return _valid(parameter.name, kind, list(value))
    for choice in _choices(kind):
        if get_origin(choice) in (Sequence, Iterable):
            return _valid(parameter.name, get_args(choice)[0], several(value))
    return _valid(parameter.name, kind, [value])[0]


def _valid(name: str, kind: Any, values: list[Any]) -> list[Any]:
    classes = tuple(filter(isclass, _choices(kind)))
    if all(isinstance(value, classes) for value in values):  # So most calls build no validator.
        return values
    try:
        return _validator(kind).validate_python(values)
    except ValidationError as error:
        problem = problems(error)[0].partition(": ")[2]
        for theirs, ours in _WORDING.items():
            problem = problem.replace(theirs, ours)
        raise BadOption(problem if problem[-1] in ".?…" else f"{problem}.", where=name) from None


def _choices(kind: Any) -> tuple[Any, ...]:
    return get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)


@cache
def _validator(kind: Any) -> TypeAdapter[list[Any]]:
    return TypeAdapter(list[kind], config=ConfigDict(arbitrary_types_allowed=True))
