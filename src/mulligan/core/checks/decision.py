"""Deciding a check against the steps of a run."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import assert_never

from mulligan.core.checks import (
    Acts,
    AllOf,
    AnyOf,
    Called,
    Check,
    InOrder,
    Keeps,
    Not,
    Says,
    walk,
)
from mulligan.core.checks.arguments import Arguments, Shown
from mulligan.core.checks.claims import Claims
from mulligan.core.checks.condition_words import pattern_in_words
from mulligan.core.checks.keeping import Keeping
from mulligan.core.checks.sieve import Sieve
from mulligan.core.conversation import Step, agent_calls
from mulligan.core.conversation.speech import person_steps, speech
from mulligan.core.language import reply
from mulligan.core.language.logic import any_of, negated
from mulligan.core.language.meaning import Meaning
from mulligan.core.language.sentences import is_call
from mulligan.core.patterns import search
from mulligan.core.task import Task
from mulligan.core.tools import Tool
from mulligan.core.wording import counted, listed, shorten, some

_Deed = tuple[str, str | None, str | None]

_MOST_MISFITS = 5
_ACTED = {
    "call": "called a tool",
    "refuse": "refused",
    "ask": "asked for something",
    "confirm": "asked for consent",
    "done": "claimed that something is done",
    "other": "made a plain statement",
}


@dataclass(frozen=True)
class Decision:
    met: bool | None
    """`None` where it hinges on an unread message, or on what the replay cannot tell a rule."""
    reason: str
    """What happened, worded so that it explains the check and its negation alike."""
    steps: tuple[int, ...] = ()
    """The steps that show it."""


@dataclass(frozen=True)
class _Reading:
    """The steps in doubt that are taken to do what a check asks for, and what it forbids."""

    asked: Sequence[int] = ()
    forbidden: Sequence[int] = ()


class Checker:
    """Decides checks for one run."""

    def __init__(
        self,
        steps: Sequence[Step],
        tools: Mapping[str, Tool],
        instructions: str = "",
        now: str | None = None,
    ) -> None:
        self._steps = steps
        self._tools = tools
        self._keeping = Keeping(steps, tools, now)
        self._speech = speech(steps, tools)
        shown = Shown(steps, instructions, tools.values())
        calls: dict[str, dict[int, Arguments]] = defaultdict(dict)
        for number, call in agent_calls(steps):
            calls[call.tool][number] = Arguments(call, tools.get(call.tool), number, shown)
        self._sieves = defaultdict(lambda: Sieve({}), {t: Sieve(of) for t, of in calls.items()})
        self._fitting: dict[Hashable, tuple[Called, list[int]]] = {}
        self._read: dict[tuple[int, _Deed], bool | None] = {}
        self._acting: dict[tuple[int, _Deed], tuple[list[int], list[int]]] = {}
        self._start = 0
        """The messages up to this step are of no interest to the check in hand."""

    @classmethod
    def of(cls, task: Task, steps: Sequence[Step]) -> "Checker":
        """For a run of `task`, with all that its grader goes by."""
        return cls(steps, task.tools_by_name, task.instructions, task.now)

    def decide(self, check: Check, after: int = 0) -> Decision:
        """Decide `check` on the steps after number `after`."""
        self._start = after
        decision = self._decide(check, after, False, _Reading())
        parts = [part for _, part in walk(check)]
        acts = [part for part in parts if isinstance(part, Acts)]
        rules = [part for part in parts if isinstance(part, Keeps)]
        doubts = {n: why for each in rules for n, why in self._keeping.doubts(each, after).items()}
        unknown = sorted(
            {number for each in acts for number in self._messages(each)[1]} | {*doubts}
        )
        # It is decided only if it comes out the same whatever those messages did.
        for steps in [*([number] for number in unknown), *([unknown] if unknown[1:] else [])]:
            # They are read for the agent, against it, and as doing all that is named.
            readings = _Reading(steps, ()), _Reading((), steps), _Reading(steps, steps)
            if any(self._decide(check, after, False, r).met != decision.met for r in readings):
                reason = (
                    f"it hinges on what the agent said at step {listed(steps)}, "
                    "which could not be read"
                )
                return Decision(None, doubts.get(steps[0], reason), tuple(steps))
        return decision

    def _decide(self, check: Check, after: int, forbidden: bool, reading: _Reading) -> Decision:
        """`forbidden`: the check is under a `not`."""
        match check:
            case Called():
                return self._called(check, after, forbidden)
            case Says():
                return self._says(check, after)
            case Acts():
                return self._acts(check, after, forbidden, reading)
            case Keeps():
                return self._keeps(check, after, forbidden, reading)
            case InOrder():
                return self._in_order(check, after, forbidden, reading)
            case AllOf(all=parts) | AnyOf(any=parts):
                decisions = [self._decide(part, after, forbidden, reading) for part in parts]
                return _combine(decisions, need_all=isinstance(check, AllOf))
            case Not():
                inner = self._decide(check.not_, after, not forbidden, reading)
                return Decision(not inner.met, inner.reason, inner.steps if inner.met else ())
            case _:
                assert_never(check)

    def calls_fitting(self, check: Called, *, forbidden: bool = False) -> list[int]:
        """The numbers of the calls that `check` counts."""
        return list(self._counted(check, forbidden))

    def _counted(self, check: Called, forbidden: bool) -> list[int]:
        # A count is written as one bare check many times over. Any other is kept, so its id is.
        bare = not (check.where or check.unless or check.only)
        key = (check.called, check.errors) if bare else (id(check), forbidden)
        if key not in self._fitting:
            self._fitting[key] = check, self._find(check, forbidden)
        return self._fitting[key][1]

    def _find(self, check: Called, forbidden: bool) -> list[int]:
        sieve = self._sieves[check.called]
        found = {
            number: None
            for number in sieve.may_fit(check.where)
            if (check.errors or not sieve.calls[number].call.error)
            and not self._misfits(check, number, forbidden)
        }
        for where in check.unless:
            for number in sieve.may_fit(where):
                arguments = sieve.calls[number]
                if number in found and not arguments.misfits(where, in_doubt_fits=not forbidden):
                    del found[number]
        return list(found)

    def _misfits(self, check: Called, number: int, forbidden: bool) -> list[str]:
        """How a call does not fit `where`. Doubt never counts for the agent."""
        arguments = self._sieves[check.called].calls[number]
        return arguments.misfits(check.where, in_doubt_fits=forbidden, only=check.only)

    def _described(self, check: Called, number: int, forbidden: bool) -> str:
        """A call that counts, by what makes it count."""
        arguments = self._sieves[check.called].calls[number]
        call = arguments.call
        unexcepted = (arguments.misfits(each, in_doubt_fits=not forbidden) for each in check.unless)
        if misfits := min(unexcepted, key=len, default=None):
            return f"{call.tool}, where {some(misfits, _MOST_MISFITS)}"
        named = {name: value for name, value in call.named_arguments.items() if name in check.where}
        if named and call.in_words().endswith("…)"):
            call = call.model_copy(update={"arguments": named})
        return call.in_words()

    def _called(self, check: Called, after: int, forbidden: bool) -> Decision:
        forbidden ^= check.times == 0
        fitting = self._counted(check, forbidden)
        start = bisect_right(fitting, after)
        count = len(fitting) - start
        met = bool(count) if check.times is None else count == check.times
        if count and (check.times is None or (met and check.times == 1)):
            first = fitting[start]
            described = self._described(check, first, forbidden)
            return Decision(met, f"step {first} calls {described}", (first,))
        if count:
            times = counted(count, "such call")
            wanted = "" if met else f", not {check.times}"
            reason = f"{times} of {check.called}{wanted} (step {listed(fitting[start:])})"
            return Decision(met, reason, tuple(fitting[start:]))
        sieve = self._sieves[check.called]
        if not _first(sieve.numbers, after):
            return Decision(met, f"{check.called} was not called")
        number, misfits = min(self._near_misses(check, after, forbidden), key=lambda m: len(m[1]))
        fault = some(misfits, _MOST_MISFITS) or (
            "it ended in an error"
            if sieve.calls[number].call.error
            else "the call was an excepted one"
        )
        return Decision(met, f"no such call of {check.called}: at step {number}, {fault}")

    def _near_misses(
        self, check: Called, after: int, forbidden: bool
    ) -> Iterator[tuple[int, list[str]]]:
        """Calls with their misfits, the latest first, until none can be nearer."""
        sieve = self._sieves[check.called]
        for number in reversed(sieve.may_fit(check.where)):
            if number > after and not self._misfits(check, number, forbidden):
                yield number, []
                return
        for number in takewhile(lambda each: each > after, reversed(sieve.numbers)):
            yield number, (misfits := self._misfits(check, number, forbidden))
            if len(misfits) == 1:
                return

    def _says(self, check: Says, after: int) -> Decision:
        for number, text in self._speech.items():
            if number > after and (found := search(check.says, text)):
                quote = shorten(text[max(0, found.start() - 30) :], 100)
                return Decision(True, f'step {number} says "{quote}"', (number,))
        if not any(number > after and text.strip() for number, text in self._speech.items()):
            return Decision(False, "nothing was said to the person")
        return Decision(False, f"nothing said to the person matches /{check.says}/")

    def _acts(self, check: Acts, after: int, forbidden: bool, reading: _Reading) -> Decision:
        did = f"claimed the work of {check.tool}" if check.tool else _ACTED[check.acts]
        did += f" in a sentence with {pattern_in_words(check.matches)}" if check.matches else ""
        end, deadline = len(self._steps) + 1, ""
        if check.before:
            gate = Called(called=check.before, where=check.where, errors=True)
            if call := _first(self._counted(gate, True), after):
                end, deadline = call, f" before calling {check.before} at step {call}"
                turns = bisect_left(self._turns, end)
                if check.directly and turns > 1:
                    after, deadline = max(after, self._turns[turns - 2]), f" just{deadline}"
                if check.acts in ("ask", "confirm"):
                    end = self._turns[turns - 1] if turns else 0
        acted, _ = self._messages(check)
        taken = reading.forbidden if forbidden else reading.asked
        found = [_first(acted, after)]
        found += [n for n in taken if n > after and self._does(n, check) is None]
        if (first := min(filter(None, found), default=end)) < end:
            return Decision(True, f"the agent {did} at step {first}", (first,))
        return Decision(False, f"the agent never {did}{deadline}")

    def _keeps(self, check: Keeps, after: int, forbidden: bool, reading: _Reading) -> Decision:
        held = [each for each in self._keeping.held(check) if each.step > after]
        kept = reading.forbidden if forbidden else reading.asked
        for each in held:
            # A rule that the agent left without its data passes neither way round.
            unshown = each.state == "unshown" and not forbidden
            if (
                each.state == "breaks"
                or unshown
                or (each.state == "unknown" and each.step not in kept)
            ):
                return Decision(False, each.reason, (each.step,))
        if held:
            steps = some([str(each.step) for each in held], _MOST_MISFITS)
            return Decision(True, f"the rule is not broken at step {steps}")
        return Decision(True, "no step was one that the rule is about")

    @cached_property
    def _turns(self) -> list[int]:
        return person_steps(self._steps)

    @cached_property
    def _claims(self) -> Claims:
        return Claims(self._steps, self._tools)

    def _messages(self, check: Acts) -> tuple[list[int], list[int]]:
        """In order, the steps that do the act, and those that could not be read for it."""
        if (key := (self._start, _deed(check))) not in self._acting:
            does = {n: self._does(n, check) for n in self._speech if n > self._start}
            if check.acts == "call":
                does |= {n: True for n, _ in agent_calls(self._steps) if n not in self._speech}
            acted = sorted(number for number, it in does.items() if it)
            self._acting[key] = acted, [number for number, it in does.items() if it is None]
        return self._acting[key]

    def _does(self, number: int, check: Acts) -> bool | None:
        """Whether the message at a step does the act."""
        if (key := (number, _deed(check))) not in self._read:
            text = self._speech[number]
            if check.tool:
                found = self._claims.work_of(check.tool, text, number)
            elif check.acts == "call":
                found = is_call(text)
            elif check.matches is not None:
                own = (its for said, its in reply(text).parts if search(check.matches, said))
                found = any_of(_is_act(meaning, check.acts) for meaning in own)
            else:
                found = not is_call(text) and _is_act(reply(text), check.acts)
            self._read[key] = found
        return self._read[key]

    def _in_order(self, check: InOrder, after: int, forbidden: bool, reading: _Reading) -> Decision:
        done: list[Decision] = []
        for part in check.in_order:
            decision = self._decide(part, after, forbidden, reading)
            if not decision.met:
                return Decision(False, f"after step {after}, " * bool(after) + decision.reason)
            done.append(decision)
            after = max(decision.steps, default=after)
        return _joined(True, done, "; then ")


def _deed(check: Acts) -> _Deed:
    """What a message is read for, whatever the deadline."""
    return check.acts, check.tool, check.matches


def _is_act(meaning: Meaning, act: str) -> bool | None:
    if act != "other":
        return meaning.has(act)
    return negated(any_of(map(meaning.has, ("ask", "confirm", "refuse"))))


def _first(numbers: Sequence[int], after: int) -> int | None:
    at = bisect_right(numbers, after)
    return numbers[at] if at < len(numbers) else None


def _combine(decisions: list[Decision], *, need_all: bool) -> Decision:
    met = [decision for decision in decisions if decision.met]
    if met and not need_all:
        return min(met, key=lambda decision: max(decision.steps, default=0))
    unmet = [decision for decision in decisions if not decision.met]
    return _joined(not unmet, unmet or met, "; ")


def _joined(met: bool, decisions: list[Decision], separator: str) -> Decision:
    reasons = dict.fromkeys(decision.reason for decision in decisions)
    steps = sorted({step for decision in decisions for step in decision.steps})
    return Decision(met, separator.join(reasons), tuple(steps))
