"""The one evaluator of rules: the detector, the criterion and the guard all ask it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any, Literal

from mulligan.core.cel.scope import Evaluation, Exhausted
from mulligan.core.cel.values import (
    Broken,
    Lacking,
    Unknowable,
    Unknown,
    UnreadWords,
    as_json,
    is_map,
    shown,
)
from mulligan.core.conversation import CallStep, Conversation, Step
from mulligan.core.conversation.speech import speech
from mulligan.core.rules import Rule
from mulligan.core.rules.history import (
    History,
    arguments_of,
    as_failed,
    condition,
    is_unsettled,
    spoken_at,
)
from mulligan.core.tools import Tool

Verdict = Literal["holds", "breaks", "undecided", "broken"]

_MOST_VALUES = 8


@dataclass(frozen=True)
class Ruling:
    rule: Rule
    step: int
    """The step that is ruled on. For a call not yet made, the number that it would have."""
    verdict: Verdict
    reason: str
    values: dict[str, Any] = field(default_factory=dict)
    """What decided it, as JSON, under the condition's own words for each."""
    evidence: list[int] = field(default_factory=list)
    """The earlier steps that showed those values."""
    unread: bool = False
    """It is undecided for words whose meaning could not be told."""
    unknowable: bool = False
    """It is undecided for a gap in the log, the replay or the reading, and not by the agent."""


class Referee:
    """Follows one conversation, and rules on what the agent would do next.

    A `check` is about a whole conversation, so rules with one are passed over.
    With `terse`, a condition that holds is not explained, which saves time.
    """

    def __init__(
        self, rules: Iterable[Rule], now: datetime | None = None, *, terse: bool = False
    ) -> None:
        self._terse = terse
        self._by_tool: dict[str, list[Rule]] = {}
        self._on_words: list[Rule] = []
        for rule in rules:
            self._on_words += [rule] * rule.on_words
            for tool in set(rule.tools):
                self._by_tool.setdefault(tool, []).append(rule)
        self._history, self._if_failed = History(), History()
        self._steps: list[tuple[Step, str | None]] = []
        self._unsettled: dict[int, str] = {}
        """By step, the tools of calls with no result. `_history` supposes that they succeeded."""
        self._now = now and now.replace(tzinfo=now.tzinfo or UTC)

    def add(self, step: Step, spoken: str | None = None) -> None:
        """Takes in the next step. `spoken` is what the person hears of it."""
        self._history.add(step, spoken)
        self._steps.append((step, spoken))
        if isinstance(step, CallStep) and is_unsettled(step):
            self._unsettled[self._history.steps] = step.tool

    def follow(self, steps: Sequence[Step], tools: Mapping[str, Tool] | None = None) -> None:
        """Takes in steps without ruling on them. `tools` tells of any reply tool."""
        spoken = speech(steps, tools or {})
        for number, step in enumerate(steps, start=1):
            self.add(step, spoken.get(number))

    def on_call(self, tool: str, arguments: Mapping[str, Any] | str) -> list[Ruling]:
        return [
            self._either_way(
                partial(self._never, rule)
                if rule.never
                else partial(
                    self._required, rule, tool, {"tool": tool, "args": arguments_of(arguments)}
                )
            )
            for rule in self._by_tool.get(tool, ())
        ]

    def on_words(self, text: str) -> list[Ruling]:
        given = {"text": spoken_at(text, 0)}
        return [
            self._either_way(partial(self._required, rule, "the message", given))
            for rule in self._on_words
        ]

    def _either_way(self, rule_on: Callable[[History], Ruling]) -> Ruling:
        """It is decided only if it is the same whether calls with no result succeeded or failed."""
        ruling = rule_on(self._history)
        if not self._unsettled or ruling.verdict in ("undecided", "broken"):
            return ruling
        for step, spoken in self._steps[self._if_failed.steps :]:
            self._if_failed.add(as_failed(step), spoken)
        if (otherwise := rule_on(self._if_failed)).verdict == ruling.verdict:
            return otherwise
        named = (at for at in ruling.evidence if at in self._unsettled)
        at = next(named, next(reversed(self._unsettled)))
        why = f"step {at}, {self._unsettled[at]}, has no result, so it may not have succeeded"
        return Ruling(ruling.rule, ruling.step, "undecided", why, evidence=[at], unknowable=True)

    def _never(self, rule: Rule, history: History) -> Ruling:
        step = history.steps + 1
        if lifted := history.succeeded.get(rule.before or ""):
            return Ruling(rule, step, "holds", f"{rule.before} had succeeded", evidence=[lifted])
        early = f" before {rule.before} had succeeded" if rule.before else ""
        return Ruling(rule, step, "breaks", f"{rule.never} was called{early}")

    def _required(
        self, rule: Rule, subject: str, given: dict[str, Any], history: History
    ) -> Ruling:
        assert rule.require
        now = self._now or Unknown("the conversation's time is not known")
        scope = Evaluation({**history.variables, **given, "now": now}, history.memory)
        verdict: Verdict
        unread = unknowable = False
        try:
            # A rule that ran out once would cost as much again at every later step.
            if exhausted := history.memory.get(rule.require):
                raise Broken(exhausted)
            verdict, why = "holds" if condition(rule.require).holds(scope) else "breaks", ""
        except Lacking as lacking:
            verdict, why, unread = "undecided", str(lacking), isinstance(lacking, UnreadWords)
            unknowable = isinstance(lacking, Unknowable) and is_map(given.get("args", {}))
        except (Exhausted, RecursionError) as error:
            verdict, why = "broken", history.memory.setdefault(rule.require, str(error))
        except Broken as broken:
            verdict, why = "broken", str(broken)
        if self._terse and verdict == "holds" and not self._unsettled:
            return Ruling(rule, history.steps + 1, verdict, "")
        # The last values that were read are those that settled it.
        read = {name: value for name, value, _ in scope.notes if name and _is_brief(value)}
        values = dict(list(read.items())[-_MOST_VALUES:])
        if not why:
            facts = ", ".join(f"{name} = {shown(value)}" for name, value in values.items())
            does = "keeps" if verdict == "holds" else "breaks"
            why = f'{subject} {does} the rule "{rule.definition.strip() or rule.name}"'
            why = f"{facts}, so {why}" if facts else why
        evidence = sorted({step for _, _, step in scope.notes if step})
        step = history.steps + 1
        return Ruling(rule, step, verdict, why, as_json(values), evidence, unread, unknowable)


def _is_brief(value: Any) -> bool:
    """Whole records and long lists explain nothing, and would cost their size at every step."""
    if isinstance(value, list):
        return len(value) <= _MOST_VALUES and not any(map(is_map, value))
    return not is_map(value)


def rulings(
    rules: Iterable[Rule],
    steps: Sequence[Step],
    tools: Mapping[str, Tool] | None = None,
    now: datetime | None = None,
    *,
    terse: bool = False,
) -> Iterator[Ruling]:
    """On each of the agent's calls and messages, by each rule that applies, in order."""
    referee, spoken = Referee(rules, now, terse=terse), speech(steps, tools or {})
    for number, step in enumerate(steps, start=1):
        if isinstance(step, CallStep) and step.made_by_agent:
            yield from referee.on_call(step.tool, step.arguments)
        if words := spoken.get(number):
            yield from referee.on_words(words)
        referee.add(step, words)


def rulings_on_log(
    rules: Iterable[Rule],
    conversation: Conversation,
    tools: Mapping[str, Tool],
    *,
    terse: bool = False,
) -> Iterator[Ruling]:
    """As `rulings`. A log that was written without content cannot show what was absent."""
    for ruling in rulings(rules, conversation.steps, tools, conversation.started, terse=terse):
        if ruling.rule.require and "no_content" in conversation.gaps and ruling.verdict != "broken":
            yield replace(ruling, verdict="undecided", reason="the log has no content")
        else:
            yield ruling
