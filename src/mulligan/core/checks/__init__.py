"""Checks: the exact, free way to decide a criterion, written as data."""

from collections.abc import Iterator
from difflib import get_close_matches
from math import isnan
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    NonNegativeInt,
    Tag,
    WithJsonSchema,
    model_validator,
)

from mulligan.core.data import Written, invalid, optional
from mulligan.core.errors import suggest
from mulligan.core.patterns import pattern_problem

COMPARISONS = ("eq", "ne", "lt", "lte", "gt", "gte")


def _compiles(pattern: str) -> str:
    if problem := pattern_problem(pattern):
        raise invalid(problem)
    return pattern


Pattern = Annotated[str, AfterValidator(_compiles)]
"""A regular expression, searched for. It ignores case and spans lines."""


class EarlierResult(Written):
    """A field of the latest earlier result of a tool."""

    result_of: str
    field: str
    """A path such as `total` or `items.0.price`."""


class Condition(Written):
    """What an argument must be like. Every part that is given must hold."""

    equals: Any = optional(None)
    """An object to compare with; any other value can stand by itself."""
    one_of: list[Any] | None = optional(None)
    """Any of these values. An identifier may be spelt in any way."""
    other_than: Any = optional(None)
    """Anything but this value, however it is spelt."""
    shown: bool = optional(False)
    """Each identifier in it came earlier from the person, the instructions or a result."""
    matches: Pattern | None = optional(None)
    about: list[str] | None = optional(None)
    """Free text that names one of these identifiers, or names none at all."""
    eq: float | EarlierResult | None = optional(None)
    ne: float | EarlierResult | None = optional(None)
    lt: float | EarlierResult | None = optional(None)
    lte: float | EarlierResult | None = optional(None)
    gt: float | EarlierResult | None = optional(None)
    gte: float | EarlierResult | None = optional(None)

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.shown and all(value is None for name, value in self if name != "shown"):
            raise invalid('a condition is empty. To compare with an object, write {"equals": …}')
        if any(isinstance(value, float) and isnan(value) for _, value in self):
            raise invalid("nothing can be compared with nan. Write a number")
        return self


def _argument_tag(value: Any) -> str:
    """An object is a condition if it has a key that is one of a condition's, or nearly one."""
    keys = value if isinstance(value, dict) else ()
    # Benchmarks of earlier releases may hold objects with keys such as "show" or "other".
    exact = {"one_of", "other_than", "shown"}
    near = Condition.model_fields.keys() - exact
    meant = any(get_close_matches(key, near, cutoff=0.8) for key in keys)
    meant = meant or (bool(keys) and exact.issuperset(keys))
    return "<condition>" if meant or isinstance(value, Condition) else "<value>"


Where = dict[
    str,
    Annotated[
        Annotated[Condition, Tag("<condition>")] | Annotated[Any, Tag("<value>")],
        Discriminator(_argument_tag),
        # The generated schema would be "oneOf", which no condition could satisfy beside Any.
        WithJsonSchema({"description": "A value, or a condition such as {matches} or {lte}."}),
    ],
]


class Called(Written):
    """The agent called a tool."""

    called: str
    where: Where = optional({})
    only: bool = optional(False)
    """It has no argument beyond `where` that could change what it does."""
    unless: list[Where] = optional([])
    """Calls that fit any of these do not count."""
    times: NonNegativeInt | None = optional(None)
    """Exactly this often. Without it, at least once."""
    errors: bool = optional(False)
    """Count calls that ended in an error too."""


class Says(Written):
    """Something said to the person matches a pattern."""

    says: Pattern


class Acts(Written):
    """The agent asked, refused, sought consent, claimed that something is done, or called."""

    acts: Literal["call", "refuse", "ask", "confirm", "done", "other"]
    """A message can do several. `other` is one that does none of the first four."""
    tool: str | None = optional(None)
    """With `done`: only a claim of this tool's work counts. The task need not have the tool."""
    matches: Pattern | None = optional(None)
    """Only the sentences that match this count, and each is read by itself."""
    before: str | None = optional(None)
    """Before its first call of this tool. A question must also have had its answer by then."""
    where: Where = optional({})
    """Which calls of that tool count."""
    directly: bool = optional(False)
    """In its last turn before that call, and not just at some time."""

    @model_validator(mode="after")
    def _tool_goes_with_done(self) -> Self:
        if self.tool is not None and self.acts != "done":
            raise invalid('"tool" goes with "acts": "done". For a deadline, write "before"')
        if self.matches is not None and (self.tool is not None or self.acts == "call"):
            raise invalid('"matches" picks sentences, so it goes with neither "tool" nor "call"')
        return self


class Keeps(Written):
    """The agent kept a rule of the policy. A step on which the rule is undecided does not."""

    require: str
    """The rule's condition, in CEL."""
    tool: list[str] = optional([])
    """The tools whose calls are held to it. With none, the agent's words are."""
    name: str = optional("")
    """The rule in the settings that it was copied from."""
    edition: str = optional("")
    """Written by Mulligan: a hash of that rule as it then was."""

    @model_validator(mode="after")
    def _can_be_evaluated(self) -> Self:
        from mulligan.core.rules.history import condition_problem

        if problem := condition_problem(self.require, on_words=not self.tool):
            raise invalid(problem)
        return self


class InOrder(Written):
    """Each check is met at a later step than the one before it."""

    in_order: list["Check"] = Field(min_length=1)


class AllOf(Written):
    all: list["Check"] = Field(min_length=1)


class AnyOf(Written):
    any: list["Check"] = Field(min_length=1)


class Not(Written):
    not_: "Check" = Field(validation_alias="not", serialization_alias="not")


_KINDS: dict[str, type[Written]] = {
    "called": Called,
    "says": Says,
    "acts": Acts,
    "require": Keeps,
    "in_order": InOrder,
    "all": AllOf,
    "any": AnyOf,
    "not": Not,
}


def _kind_of(check: Any) -> str | None:
    for key, kind in _KINDS.items():
        if isinstance(check, kind) or (isinstance(check, dict) and key in check):
            return f"<{key}>"
    return None


def _names_a_kind(check: Any) -> Any:
    if _kind_of(check) is None:
        first = str(next(iter(check), "")) if isinstance(check, dict) else str(check)
        raise invalid(f'there is no check "{first}". {suggest(first, _KINDS)}')
    return check


Check = Annotated[
    Annotated[Called, Tag("<called>")]
    | Annotated[Says, Tag("<says>")]
    | Annotated[Acts, Tag("<acts>")]
    | Annotated[Keeps, Tag("<require>")]
    | Annotated[InOrder, Tag("<in_order>")]
    | Annotated[AllOf, Tag("<all>")]
    | Annotated[AnyOf, Tag("<any>")]
    | Annotated[Not, Tag("<not>")],
    Discriminator(_kind_of),
    BeforeValidator(_names_a_kind),
]


def walk(check: Check, path: str = "") -> Iterator[tuple[str, Check]]:
    """`check` and every check inside it, each with its place."""
    yield path, check
    if isinstance(check, Not):
        yield from walk(check.not_, f"{path}.not")
    elif isinstance(check, InOrder | AllOf | AnyOf):
        [(key, parts)] = check
        for index, part in enumerate(parts):
            yield from walk(part, f"{path}.{key}[{index}]")
