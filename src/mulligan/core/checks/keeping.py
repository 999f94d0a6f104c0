"""Holding the steps of a run to a rule, and telling the agent's omissions from the replay's."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from mulligan.core.checks import Keeps
from mulligan.core.checks.rule_text import names_in, values_in
from mulligan.core.conversation import CallStep, Step, agent_calls
from mulligan.core.conversation.times import parse_time
from mulligan.core.jsontext import digest, dumps
from mulligan.core.rules import Rule
from mulligan.core.rules.referee import rulings
from mulligan.core.tools import Tool


@dataclass(frozen=True)
class Held:
    step: int
    state: Literal["holds", "breaks", "unshown", "unknown"]
    """`unshown`: the agent never fetched what the rule needs. `unknown`: no fault of its own."""
    reason: str


def as_check(rule: Rule, tools: Mapping[str, Tool]) -> Keeps | None:
    """The rule for a task with these tools; `None` if it is about none of their steps."""
    named = [name for name in rule.tools if name in tools]
    if not (named or rule.on_words):
        return None
    lifted = f"calls.exists(c, c.tool == {dumps(rule.before)})" if rule.before else "false"
    check = Keeps(require=rule.require or lifted, tool=named, name=rule.name)
    return check.model_copy(update={"edition": edition_of(check)})


def edition_of(check: Keeps) -> str:
    return digest(check.require.split(), sorted(check.tool), size=4)


def tools_read(check: Keeps, tools: Mapping[str, Tool]) -> list[str]:
    """Those whose earlier calls the condition names."""
    written = {value for _, value in values_in(check.require)}
    return [name for name in tools if name in written and name not in check.tool]


class Keeping:
    def __init__(self, steps: Sequence[Step], tools: Mapping[str, Tool], now: str | None) -> None:
        self._steps, self._tools, self._now = steps, tools, now
        self._held: dict[tuple[str, ...], list[Held]] = {}

    def held(self, check: Keeps) -> list[Held]:
        """Each step that the rule is about, in order."""
        if (key := (check.require, *check.tool)) not in self._held:
            self._held[key] = list(self._ruled(check))
        return self._held[key]

    def doubts(self, check: Keeps, after: int) -> dict[int, str]:
        later = (each for each in self.held(check) if each.step > after)
        return {each.step: each.reason for each in later if each.state == "unknown"}

    def _ruled(self, check: Keeps) -> Iterator[Held]:
        rule = Rule(name=check.name or "rule", tool=check.tool or None, require=check.require)
        steps, gap = list(self._steps), None
        named, reads_records = tools_read(check, self._tools), "seen" in names_in(check.require)
        for number, call in agent_calls(self._steps):
            if call.answered == "unrecorded":
                # The error is the replay's, not the tool's: how the call would end is unknown.
                unknown = {"error": False, "result_missing": True, "result": None}
                steps[number - 1] = call.model_copy(update=unknown)
                if call.tool in named or reads_records or not named:
                    gap = gap or (number, call)
        for ruling in rulings([rule], steps, self._tools, parse_time(self._now)):
            step, reason = ruling.step, ruling.reason
            if ruling.verdict in ("holds", "breaks"):
                yield Held(step, ruling.verdict, f"at step {step}, {reason}")
            elif ruling.verdict == "broken":
                yield Held(step, "unknown", f"the rule is broken, at step {step}: {reason}")
            else:
                if ruling.unknowable and gap and gap[0] < step:
                    reason = _unrecorded(*gap)
                state: Literal["unknown", "unshown"] = "unknown" if ruling.unknowable else "unshown"
                yield Held(step, state, f"the rule lacks its data at step {step}: {reason}")


def _unrecorded(number: int, call: CallStep) -> str:
    return f"the task has no result for step {number}, {call.in_words()}"
