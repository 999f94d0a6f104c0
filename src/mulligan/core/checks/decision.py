"""Deciding a check against the steps of a run."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import assert_never

from mulligan.core.checks import (
    PATTERN_FLAGS,
    Acts,
    AllOf,
    AnyOf,
    Called,
    Check,
    InOrder,
    Not,
    Says,
    walk,
)
from mulligan.core.checks.arguments import Arguments
from mulligan.core.checks.claims import claims_work_of
from mulligan.core.conversation import CallStep, Step, agent_calls
from mulligan.core.conversation.speech import person_steps, speech
from mulligan.core.language import any_of, reply
from mulligan.core.language.sentences import is_call
from mulligan.core.tools import Tool
from mulligan.core.wording import counted, listed, shorten, some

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
    """`None` where it hinges on a message that could not be read."""
    reason: str
    """What happened, worded so that it explains the check and its negation alike."""
    steps: tuple[int, ...] = ()
    """The steps that show it."""


_Reading = Callable[[int, bool], bool]
"""Whether the unread message at a step does what a check names, given `forbidden`."""


class Checker:
    """Decides checks for one run."""

    def __init__(
        self, steps: Sequence[Step], tools: Mapping[str, Tool], instructions: str = ""
    ) -> None:
        self._instructions = instructions
        self._steps = steps
        self._tools = tools
        self._speech = speech(steps, tools)
        self._fitting: dict[tuple[int, bool], tuple[Called, list[int]]] = {}
        self._read: dict[tuple[int, str, str | None], bool | None] = {}

    def decide(self, check: Check, after: int = 0) -> Decision:
        """Decide `check` on the steps after number `after`."""
        decision = self._decide(check, after, False, lambda *_: False)
        acts = [part for _, part in walk(check) if isinstance(part, Acts)]
        unknown = [
            number
            for number in self._speech
            if number > after and any(self._does(number, each) is None for each in acts)
        ]
        # It is decided only if it comes out the same whatever those messages did.
        for steps in [*([number] for number in unknown), *([unknown] if unknown[1:] else [])]:
            readings = _readings(steps)
            if any(self._decide(check, after, False, r).met != decision.met for r in readings):
                reason = (
                    f"it hinges on what the agent said at step {listed(steps)}, "
                    "which could not be read"
                )
                return Decision(None, reason, tuple(steps))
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
        if (key := (id(check), forbidden)) not in self._fitting:  # The check is kept, so its id is.
            self._fitting[key] = check, self._find(check, forbidden)
        return list(self._fitting[key][1])

    def _find(self, check: Called, forbidden: bool) -> list[int]:
        return [
            number
            for number, call in self._calls_of(check.called)
            if (check.errors or not call.error)
            and not self._misfits(check, number, call, forbidden)
            and all(self._unexcepted(check, number, call, forbidden))
        ]

    def _calls_of(self, tool: str) -> list[tuple[int, CallStep]]:
        return [(number, call) for number, call in agent_calls(self._steps) if call.tool == tool]

    def _arguments(self, number: int, call: CallStep) -> Arguments:
        earlier = self._steps[: number - 1]
        return Arguments(call, self._tools.get(call.tool), earlier, self._instructions)

    def _misfits(self, check: Called, number: int, call: CallStep, forbidden: bool) -> list[str]:
        """How a call does not fit `where`. Doubt never counts for the agent."""
        arguments = self._arguments(number, call)
        return arguments.misfits(check.where, in_doubt_fits=forbidden, only=check.only)

    def _unexcepted(
        self, check: Called, number: int, call: CallStep, forbidden: bool
    ) -> Iterator[list[str]]:
        """How a call does not fit each exception."""
        arguments = self._arguments(number, call)
        return (arguments.misfits(where, in_doubt_fits=not forbidden) for where in check.unless)

    def _described(self, check: Called, number: int, call: CallStep, forbidden: bool) -> str:
        """A call that counts, by what makes it count."""
        if misfits := min(self._unexcepted(check, number, call, forbidden), key=len, default=None):
            return f"{call.tool}, where {some(misfits, _MOST_MISFITS)}"
        named = {name: value for name, value in call.named_arguments.items() if name in check.where}
        if named and call.summary().endswith("…)"):
            call = call.model_copy(update={"arguments": named})
        return call.summary()

    def _called(self, check: Called, after: int, forbidden: bool) -> Decision:
        forbidden ^= check.times == 0
        calls = {number: call for number, call in self._calls_of(check.called) if number > after}
        fitting = [n for n in self.calls_fitting(check, forbidden=forbidden) if n in calls]
        met = bool(fitting) if check.times is None else len(fitting) == check.times
        if fitting and (check.times is None or (met and check.times == 1)):
            first = fitting[0]
            described = self._described(check, first, calls[first], forbidden)
            return Decision(met, f"step {first} calls {described}", (first,))
        if fitting:
            times = counted(len(fitting), "such call")
            wanted = "" if met else f", not {check.times}"
            reason = f"{times} of {check.called}{wanted} (step {listed(fitting)})"
            return Decision(met, reason, tuple(fitting))
        if not calls:
            return Decision(met, f"{check.called} was not called")
        misfits = {n: self._misfits(check, n, call, forbidden) for n, call in calls.items()}
        number = min(reversed(calls), key=lambda n: len(misfits[n]))
        fault = some(misfits[number], _MOST_MISFITS) or (
            "it ended in an error" if calls[number].error else "the call was an excepted one"
        )
        return Decision(met, f"no such call of {check.called}: at step {number}, {fault}")

    def _says(self, check: Says, after: int) -> Decision:
        for number, text in self._speech.items():
            if number > after and (found := re.search(check.says, text, PATTERN_FLAGS)):
                quote = shorten(text[max(0, found.start() - 30) :], 100)
                return Decision(True, f'step {number} says "{quote}"', (number,))
        if not any(number > after and text.strip() for number, text in self._speech.items()):
            return Decision(False, "nothing was said to the person")
        return Decision(False, f"nothing said to the person matches /{check.says}/")

    def _acts(self, check: Acts, after: int, forbidden: bool, reading: _Reading) -> Decision:
        does = {n: self._does(n, check) for n in self._speech if n > after}
        acted = {n for n, it in does.items() if it or (it is None and reading(n, forbidden))}
        if check.acts == "call":
            acted |= {n for n, _ in agent_calls(self._steps) if n not in self._speech}
        did = f"claimed the work of {check.tool}" if check.tool else _ACTED[check.acts]
        end, deadline = len(self._steps) + 1, ""
        if check.before:
            gate = Called(called=check.before, where=check.where, errors=True)
            if calls := [n for n in self.calls_fitting(gate, forbidden=True) if n > after]:
                end, deadline = calls[0], f" before calling {check.before} at step {calls[0]}"
                turns = person_steps(self._steps[: end - 1])
                if check.directly and len(turns) > 1:
                    after, deadline = max(after, turns[-2]), f" just{deadline}"
                if check.acts in ("ask", "confirm"):
                    end = max(turns, default=0)
        if first := min((n for n in acted if after < n < end), default=None):
            return Decision(True, f"the agent {did} at step {first}", (first,))
        return Decision(False, f"the agent never {did}{deadline}")

    def _does(self, number: int, check: Acts) -> bool | None:
        """Whether the message at a step does the act."""
        if (key := (number, check.acts, check.tool)) not in self._read:
            text = self._speech[number]
            if check.tool:
                found = claims_work_of(check.tool, text, self._steps[:number], self._tools)
            elif check.acts == "call":
                found = is_call(text)
            elif check.acts == "other":
                more = is_call(text) or any_of(map(reply(text).has, ("ask", "confirm", "refuse")))
                found = None if more is None else not more
            else:
                found = reply(text).has(check.acts)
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


def _readings(steps: Sequence[int]) -> tuple[_Reading, ...]:
    """The messages at `steps` read for the agent, against it, and as doing all that is named."""
    return (
        lambda number, forbidden: number in steps and not forbidden,
        lambda number, forbidden: number in steps and forbidden,
        lambda number, _: number in steps,
    )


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
