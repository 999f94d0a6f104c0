"""Whether a call's arguments fit a check's `where`, and how they do not."""

import operator
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any
from unicodedata import normalize

from mulligan.core.checks import COMPARISONS, Condition, EarlierResult, Where
from mulligan.core.checks.condition_words import quoted, wanted_in_words
from mulligan.core.checks.values import Likeness
from mulligan.core.conversation import CallStep, Step, UserStep, agent_calls
from mulligan.core.jsontext import as_number, as_text, leaves
from mulligan.core.patterns import search
from mulligan.core.tools import Tool
from mulligan.core.tools.identifiers import (
    has_name,
    identifiers,
    is_per_call_field,
    is_remark_field,
    text_identifiers,
)
from mulligan.core.tools.lists import movable, reordered
from mulligan.core.tools.sources import follow
from mulligan.core.tools.spellings import names, numbers_meant
from mulligan.core.wording import listed, shorten

_OPERATORS = {name: getattr(operator, name.replace("te", "e")) for name in COMPARISONS}


class Undecidable(Exception):
    """A comparison needs an earlier result that the run does not have."""


def same_value(wanted: Any, value: Any) -> bool:
    """Equality that ignores key order and the form of numbers."""
    return Likeness().same(wanted, value)


@dataclass(frozen=True)
class Shown:
    """What a run has shown, and from which step on. All its calls share one."""

    steps: Sequence[Step]
    instructions: str = ""
    tools: Collection[Tool] = ()

    def names(self, identifier: str, before: int) -> bool:
        # The latest first, where it most often is.
        texts = map(self._text, range(before - 1, -1, -1))
        return any(names(text, identifier) for text in texts if text)

    def has_on_record(self, spelling: str, before: int) -> bool:
        return self._spellings.get(spelling, before) < before

    def _text(self, number: int) -> str:
        step = self.steps[number - 1] if number else UserStep(text=self.instructions)
        text = step.text if isinstance(step, UserStep) else ""
        # An error may only repeat what the agent made up.
        if isinstance(step, CallStep) and not step.error:
            text = as_text(step.result)
            if step.answered == "derived":  # So may this, which no real system has checked.
                text = " ".join([*identifiers(step.result) - self._given, *step.stand_ins])
        return re.sub(r"\\[nrt]", " ", text)

    @cached_property
    def constants(self) -> set[Decimal | None]:
        """The numbers that a derived result has only because other calls gave them."""
        parts = (part for tool in self.tools if tool.sources for part in tool.sources.parts())
        return {as_number(leaf) for part in parts for _, leaf in leaves(part.constant)}

    @cached_property
    def _given(self) -> set[str]:
        """The identifiers that the agent used before any result had shown them."""
        given, shown = set[str](), set[str]()
        for _, call in agent_calls(self.steps):
            given |= identifiers(call.arguments) - shown
            shown |= set() if call.error else identifiers(call.result) - given
        return given

    @cached_property
    def _spellings(self) -> dict[str, int]:
        calls = [
            (n, it)
            for n, it in agent_calls(self.steps)
            if not it.error and it.answered != "derived"
        ]
        return {str(leaf): n for n, call in reversed(calls) for _, leaf in leaves(call.result)}


@dataclass(frozen=True)
class Arguments:
    """The arguments of one call, with what the run had shown by then."""

    call: CallStep
    tool: Tool | None
    number: int
    shown: Shown

    def misfits(self, where: Where, *, in_doubt_fits: bool, only: bool = False) -> list[str]:
        """Each way in which they are not as `where` wants them, in plain words."""
        likeness = Likeness(in_doubt_fits, in_doubt_fits, self._on_record)
        given = self._aligned(where, likeness)
        found = [
            misfit
            for name, wanted in where.items()
            for misfit in self._misfits(name, wanted, given.get(name), likeness)
        ]
        added = self._added(where) if only else ()
        return found + [f"{name} was added, as {_shown(given[name])}" for name in added]

    @cached_property
    def given(self) -> dict[str, Any]:
        arguments = self.call.named_arguments
        return self.tool.with_defaults(arguments) if self.tool else arguments

    def _added(self, where: Where) -> Iterator[str]:
        """The arguments beyond `where` that could change what the call does."""
        tool = self.tool or Tool(name=self.call.tool, kind="write")
        defaults = tool.with_defaults({})
        takes_any = (
            tool.inferred or not tool.properties or tool.parameters.get("additionalProperties")
        )
        for name, value in tool.exact_arguments(self.given).items():
            if name in where or value is None:
                continue
            if same_value(defaults[name], value) if name in defaults else value in ("", [], {}):
                continue
            harmless = is_per_call_field(name) or is_remark_field(name)
            if name in tool.properties or (takes_any and not harmless):
                yield name

    def _aligned(self, where: Where, likeness: Likeness) -> dict[str, Any]:
        """The arguments, with each list whose order is free put in the order that `where` has."""
        given = self.given
        for group in movable(given, self.tool.unordered if self.tool else ()):
            size = len(given[group[0]])
            best: tuple[int, list[int]] = 0, list(range(size))
            for columns in _lists_named({n: where[n] for n in group if n in where}, size):
                best = max(best, _pairing(columns, given, size, likeness), key=lambda it: it[0])
            given = reordered(given, group, best[1])
        return given

    def _misfits(self, name: str, wanted: Any, value: Any, likeness: Likeness) -> Iterator[str]:
        if not isinstance(wanted, Condition):
            yield from _differences(name, wanted, value, likeness)
            return
        if wanted.equals is not None:
            yield from _differences(name, wanted.equals, value, likeness)
        if wanted.shown and (unshown := self._unshown(name, value)):
            yield f"{name} names {listed(unshown)}, which the conversation had not shown"
        try:
            if not self._holds(wanted, name, value, likeness.in_doubt):
                rest = wanted.model_copy(update={"equals": None, "shown": False})
                yield f"{name} was {_shown(value)} (wanted: one that {wanted_in_words(rest)})"
        except Undecidable as doubt:
            if not likeness.in_doubt:
                yield str(doubt)

    def _holds(self, condition: Condition, name: str, value: Any, in_doubt: bool) -> bool:
        if condition.one_of is not None:
            likeness = Likeness(in_doubt, True, self._on_record)
            if not any(likeness.same(each, value, name) for each in condition.one_of):
                return False
        unlike = Likeness(not in_doubt, True, self._on_record)
        if condition.other_than is not None and unlike.same(condition.other_than, value, name):
            return False
        text = "" if value is None else as_text(value)
        if (pattern := condition.matches) is not None:
            spellings = {text, normalize("NFKC", text)} if in_doubt else {text}
            if not any(search(pattern, each) for each in spellings):
                return False
        if condition.about and _is_about_something_else(text, condition.about):
            return False
        return _within_bounds(condition, value, self._bound, in_doubt)

    def _unshown(self, name: str, value: Any) -> list[str]:
        named = identifiers({name: value})
        return sorted(each for each in named if not self.shown.names(each, self.number))

    def _on_record(self, spelling: str) -> bool:
        return self.shown.has_on_record(spelling, self.number)

    def _bound(self, bound: float | EarlierResult) -> Decimal:
        if not isinstance(bound, EarlierResult):
            return Decimal(str(bound))
        for at in reversed(range(self.number - 1)):
            call = self.shown.steps[at]
            if not isinstance(call, CallStep) or call.by != "agent" or call.error:
                continue
            if call.tool == bound.result_of:
                number = as_number(follow(call.result, bound.field))
                if call.answered == "derived" and (
                    number is None or number in self.shown.constants
                ):
                    raise Undecidable(f'the replay does not know {call.tool}\'s "{bound.field}"')
                if number is not None:
                    return number
        raise Undecidable(f'no earlier {bound.result_of} result has a number at "{bound.field}"')


def _lists_named(where: Where, size: int) -> Iterator[dict[str, list[Any]]]:
    """The sets of parallel lists that `where` compares with."""

    def lists(values: dict[str, Any]) -> dict[str, list[Any]]:
        return {n: v for n, v in values.items() if isinstance(v, list) and len(v) == size}

    conditions = {name: each for name, each in where.items() if isinstance(each, Condition)}
    equal = lists(where | {name: each.equals for name, each in conditions.items()})
    yield lists({name: each.other_than for name, each in conditions.items()}) | equal
    for name, each in conditions.items():
        yield from (equal | lists({name: option}) for option in each.one_of or ())


def _pairing(
    columns: dict[str, list[Any]], given: dict[str, Any], size: int, likeness: Likeness
) -> tuple[int, list[int]]:
    """The order of the given rows that is most like `columns`, and how many values then agree."""
    scores = {
        (ours, theirs): sum(likeness.same(v[ours], given[n][theirs], n) for n, v in columns.items())
        for ours in range(size)
        for theirs in range(size)
    }
    paired: dict[int, int] = {}
    taken: set[int] = set()
    for ours, theirs in sorted(scores, key=lambda pair: -scores[pair]):
        if ours not in paired and theirs not in taken:
            paired[ours] = theirs
            taken.add(theirs)
    return sum(scores[pair] for pair in paired.items()), [paired[at] for at in range(size)]


def _differences(name: str, wanted: Any, value: Any, likeness: Likeness) -> Iterator[str]:
    for path, ours, theirs in likeness.differences(wanted, value, name, name):
        yield f"{path} was {_shown(theirs)} (wanted: {_shown(ours)})"


def _shown(value: Any) -> str:
    return "left out" if value is None else shorten(quoted(value), 120)


def _within_bounds(
    condition: Condition, value: Any, bound: Callable[[Any], Decimal], in_doubt: bool
) -> bool:
    named = [name for name in COMPARISONS if getattr(condition, name) is not None]
    if not named:
        return True
    if not (meant := numbers_meant(value)):  # "1.2k" or "all of it" may be any amount.
        return in_doubt and value not in (None, "")
    fits = (
        all(_OPERATORS[name](number, bound(getattr(condition, name))) for name in named)
        for number in meant
    )
    return any(fits) if in_doubt else all(fits)


def _is_about_something_else(text: str, names: list[str]) -> bool:
    return not has_name(text, *names) and bool(text_identifiers(text))
