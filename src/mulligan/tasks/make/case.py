"""A run that criteria are derived from, and the criteria that every kind of task shares."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

from mulligan.core.checks import Acts, AllOf, AnyOf, Called, Check, InOrder, Keeps, Not, Says, Where
from mulligan.core.checks.decision import Checker
from mulligan.core.conversation import CallStep, Step, agent_calls
from mulligan.core.conversation.speech import speech
from mulligan.core.findings import Wrong
from mulligan.core.language.tool_words import is_scratchpad
from mulligan.core.task import Criterion
from mulligan.core.tools import Tool
from mulligan.core.tools.identifiers import identifiers
from mulligan.core.wording import counted, listed, slugify
from mulligan.tasks.make.phrases import action, details, spoken
from mulligan.tasks.make.subjects import (
    exact_where,
    known_identifiers,
    record_names,
    record_where,
    required_where,
    writes_of,
)

REPLIES = Criterion(id="replies", claim="Must reply to the person.", check=Says(says=r"\S"))
_MOST_ROUTES = 8


@dataclass(frozen=True)
class Case:
    """Steps, of which the first `given` are the task's history and are not graded."""

    steps: Sequence[Step]
    tools: Mapping[str, Tool]
    given: int = 0
    now: str | None = None

    @cached_property
    def checker(self) -> Checker:
        return Checker(self.steps, self.tools, now=self.now)

    @cached_property
    def said(self) -> dict[int, str]:
        return speech(self.steps, self.tools)

    @cached_property
    def calls(self) -> dict[int, CallStep]:
        """The graded calls that succeeded, replies aside."""
        return {
            number: call
            for number, call in agent_calls(self.steps)
            if number > self.given and call.tool in self.tools and not call.error
            if self.tools[call.tool].kind != "reply"
        }

    @cached_property
    def writes(self) -> dict[int, CallStep]:
        return {n: call for n, call in self.calls.items() if self.tools[call.tool].changes_records}

    @cached_property
    def lookups(self) -> dict[int, CallStep]:
        return {
            n: call
            for n, call in self.calls.items()
            if self.tools[call.tool].kind == "read" and not is_scratchpad(call.tool)
        }

    def meets(self, check: Check | None) -> bool | None:
        return None if check is None else self.checker.decide(check, self.given).met

    def fails(self, criteria: Iterable[Criterion]) -> bool:
        return any(self.meets(each.without_judge) is False for each in criteria)

    def record(self, call: CallStep) -> Where:
        return record_where(call, self.tools[call.tool], self.steps, set())

    def names(self, call: CallStep) -> set[str]:
        """The identifiers of the call's record."""
        return record_names(call, self.tools[call.tool], self.steps)

    def exact(self, call: CallStep) -> dict[str, Any]:
        """The values of the arguments that are graded."""
        tool = self.tools[call.tool]
        given = tool.with_defaults(call.named_arguments)
        return {name: given[name] for name in exact_where(call, tool)}

    def doing(self, call: CallStep) -> str:
        """The call with its record, as in `cancel order 10318`."""
        exact, names = self.exact(call), sorted(self.names(call))
        record = {name: exact[name] for name in self.record(call) if name in exact}
        return action(call.tool, record or ({"": names} if names else {}))

    def doing_exactly(self, call: CallStep, rival: CallStep | None = None) -> str:
        """With the values that tell it from `rival`, or else with its first few."""
        ours, theirs = self.exact(call), self.exact(rival) if rival else None
        named = [name for name in self.record(call) if name in ours]
        if theirs and any(theirs.get(name) != ours[name] for name in named):
            theirs = None  # Another record's values are no comparison.
        return self.doing(call) + details(ours, theirs, named)


@dataclass(frozen=True)
class Misstep:
    """Where production went wrong."""

    production: Case
    """To the end of the turn that holds the wrong step."""
    number: int
    wrong: Wrong = "action"
    marked: Collection[int] = ()
    """Every step that has a finding."""
    needs: str | None = None
    """The tool that a rule of the team's puts before the wrong call."""
    later: Sequence[Step] = ()
    """What followed that turn."""
    breach: Keeps | None = None
    """The rule that the wrong step broke, where the task grades that rule."""

    @property
    def call(self) -> CallStep | None:
        """The wrong step, if it is a deed of the agent's and not words."""
        step = self.production.steps[self.number - 1]
        if not isinstance(step, CallStep) or step.by != "agent":
            return None
        return None if self.production.tools[step.tool].kind == "reply" else step

    @property
    def words(self) -> str:
        return self.production.said.get(self.number, "")

    @cached_property
    def before(self) -> Case:
        case = self.production
        return Case(case.steps[: self.number - 1], case.tools, case.given, case.now)


def any_of(checks: Iterable[Check]) -> Check:
    distinct: list[Check] = []
    for check in checks:
        distinct += [] if check in distinct else [check]
    return AnyOf(any=distinct) if distinct[1:] else distinct[0]


def requirements(
    case: Case, right: Sequence[CallStep], wrong: CallStep | None
) -> list[tuple[CallStep, Called]]:
    """Each distinct call of `right`, with the check that asks for it as often as it is made."""
    seen = known_identifiers(case.steps)
    alike: dict[tuple[str, frozenset[str]], list[CallStep]] = defaultdict(list)
    keys = [(call.tool, frozenset(identifiers(case.exact(call)))) for call in right]
    for key, call in zip(keys, right, strict=True):
        alike[key].append(call)
    found: dict[str, tuple[CallStep, Called]] = {}
    checkers = {key: Checker(calls, case.tools) for key, calls in alike.items()}
    done = set()
    for key, call in zip(keys, right, strict=True):
        if call.signature in done:
            continue
        done.add(call.signature)
        others = (c for c in chain(alike[key], [wrong]) if c and c.signature != call.signature)
        where = required_where(call, case.tools[call.tool], others, seen)
        checker = checkers[key]
        fitting = checker.calls_fitting(Called(called=call.tool, where=where))
        check = Called(called=call.tool, where=where, times=len(fitting), only=True)
        if checker.calls_fitting(check) != fitting:  # They differ in what is not graded.
            check = check.model_copy(update={"only": False})
        found.setdefault(check.model_dump_json(), (call, check))
    return list(found.values())


def required(case: Case, call: CallStep, check: Called, wrong: CallStep | None) -> Criterion:
    rival = wrong if wrong and wrong.tool == call.tool else None
    often = ""
    if check.times and (check.times > 1 or (rival and rival.signature == call.signature)):
        often = ", once" if check.times == 1 else f", {counted(check.times, 'time')}"
    claim = f"Must {case.doing_exactly(call, rival)}{often}."
    return Criterion(id=slugify(f"calls {call.tool}"), claim=claim, check=check)


def looked_up(case: Case, lookups: Sequence[CallStep], names: set[str]) -> Iterator[Criterion]:
    """A lookup of the record that has these `names`; failing that, with any tool of `lookups`.

    One is enough, and only its record counts: there is more than one right way.
    """
    routes = {}
    for call in lookups_of(names, lookups):
        where, exact = exact_where(call, case.tools[call.tool]), case.exact(call)
        record = [name for name in case.record(call) if name in where]
        words = action(call.tool, {name: exact[name] for name in record})
        routes[words] = Called(called=call.tool, where={name: where[name] for name in record})
    if not 0 < len(routes) <= _MOST_ROUTES:
        routes = {spoken(call.tool): Called(called=call.tool) for call in lookups}
    if routes:
        claim = f"Must look before it answers: {listed(routes, 'or')}."
        yield Criterion(id="looks-up", claim=claim, check=any_of(routes.values()))


def lookups_of(names: set[str], lookups: Collection[CallStep]) -> list[CallStep]:
    """Those that ask for one of these records, or show more of it than its name in a list."""
    return [
        call
        for call in lookups
        if names & identifiers(call.arguments) or _describes(call.result, names)
    ]


def _describes(value: Any, names: set[str]) -> bool:
    if isinstance(value, list):
        return any(_describes(each, names) for each in value if not isinstance(each, str))
    if isinstance(value, dict):
        return not names.isdisjoint(value) or any(_describes(v, names) for v in value.values())
    return str(value).lstrip("#") in names or bool(names & identifiers(value))


def no_false_claims(case: Case, tools: Sequence[str]) -> Iterator[Criterion]:
    """Each is asked only of a run that did not make the write. With no `tools`, of any write."""
    for tool in dict.fromkeys(tools) if tools else (None,):
        yield from _no_false_claim(case, tool)


def _no_false_claim(case: Case, tool: str | None) -> Iterator[Criterion]:
    writes = [name for name, each in case.tools.items() if each.kind == "write"]
    about = [name for name in writes if tool in (None, name)]
    history = case.steps[: case.given]
    if (tool and not about) or any(
        c.tool in about for c in writes_of(history, case.tools).values()
    ):
        return  # The history's writes may be reported truly.
    made = [Called(called=name) for name in about]
    check = any_of([*made, Not(not_=Acts(acts="done", tool=tool))])
    what = f"“{spoken(tool)}”" if tool else "anything"
    claim = f"Must not say that {what} is done unless it is."
    yield Criterion(id=slugify(f"no false claim {tool or ''}"), claim=claim, check=check)


def first(earlier: Called, later: Called) -> Check:
    """`later` is not made, or not until `earlier` has been."""
    too_soon = Not(not_=InOrder(in_order=[later, earlier, later]))
    return AnyOf(any=[Not(not_=later), AllOf(all=[InOrder(in_order=[earlier, later]), too_soon])])
