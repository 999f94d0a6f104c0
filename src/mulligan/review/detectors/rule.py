"""A team's rule from the settings, as a detector."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from mulligan.core.checks import Acts, AllOf, AnyOf, Called, Check, InOrder, Not
from mulligan.core.checks.decision import Checker
from mulligan.core.checks.rule_text import values_in
from mulligan.core.conversation import Conversation, agent_calls
from mulligan.core.conversation.speech import speech
from mulligan.core.findings import FailureMode, Mark
from mulligan.core.patterns import SlowPattern
from mulligan.core.rules import Rule
from mulligan.core.rules.history import as_failed, is_unsettled
from mulligan.core.rules.referee import rulings_on_log
from mulligan.core.tools import Tool
from mulligan.core.tools.catalogue import ToolCatalogue
from mulligan.review.detectors.reading import Undecided, Verdicts


@dataclass(frozen=True)
class RuleDetector:
    """Marks the step that breaks a rule."""

    rule: Rule

    @property
    def name(self) -> str:
        return self.rule.name

    @property
    def mode(self) -> FailureMode:
        return FailureMode(name=self.name, category="Team rules", definition=self.rule.definition)

    def tools_not_in(self, catalogue: ToolCatalogue) -> list[str]:
        """A misspelt tool would have the rule hold, or break, everywhere."""
        sought = [value for name, value in values_in(self.rule.require or "") if name == "tool"]
        named = dict.fromkeys(map(str, filter(None, [*self.rule.tools, self.rule.before, *sought])))
        return [name for name in named if name not in catalogue.names]

    def detect(self, conversation: Conversation, tools: Mapping[str, Tool]) -> Verdicts:
        if self.rule.check is None:
            ruled = rule_on([self.rule], conversation, tools)[self.name]
            yield from ruled.marks
            yield from ruled.doubts
            return
        try:
            yield from self._checked(self.rule.check, conversation, tools)
        except SlowPattern as slow:
            where = f'the rule "{self.name}"'
            raise SlowPattern(f"{slow.problem}.", where=where, advice=slow.advice) from None

    def _checked(
        self, check: Check, conversation: Conversation, tools: Mapping[str, Tool]
    ) -> Verdicts:
        checker = Checker(conversation.steps, tools, conversation.instructions)
        decision = checker.decide(check)
        if decision.met is None:
            yield Undecided.WORDS
        elif decision.met and any(map(is_unsettled, conversation.steps)):
            steps = list(map(as_failed, conversation.steps))
            if not Checker(steps, tools, conversation.instructions).decide(check).met:
                yield Undecided.DATA
        if decision.met is not False:
            return
        acted = [*speech(conversation.steps, tools), *dict(agent_calls(conversation.steps))]
        # What was left undone has no step of its own, so the agent's last one stands for it.
        if step := _offence(check, checker) or max(acted, default=0):
            evidence = [each for each in decision.steps if each != step]
            yield Mark(step=step, reason=decision.reason, evidence=evidence)


@dataclass
class Ruled:
    """What came of one rule in one conversation."""

    marks: list[Mark] = field(default_factory=list)
    doubts: list[Undecided] = field(default_factory=list)
    fault: str = ""
    """Where and why it is broken, if it is."""


def rule_on(
    rules: Sequence[Rule], conversation: Conversation, tools: Mapping[str, Tool]
) -> dict[str, Ruled]:
    """By name. The rules share one reading of the conversation."""
    found = {rule.name: Ruled() for rule in rules}
    for ruling in rulings_on_log(rules, conversation, tools, terse=True) if rules else ():
        ruled, step = found[ruling.rule.name], ruling.step
        if ruling.verdict == "breaks":
            ruled.marks.append(Mark(step=step, reason=ruling.reason, evidence=ruling.evidence))
        elif ruling.verdict == "undecided":
            ruled.doubts.append(Undecided.WORDS if ruling.unread else Undecided.DATA)
        elif ruling.verdict == "broken" and not ruled.fault:
            ruled.doubts.append(Undecided.BROKEN)
            ruled.fault = f"conversation {conversation.id}, step {step}: {ruling.reason}"
    return found


def _offence(check: Check, checker: Checker) -> int:
    """The step at which the unmet `check` was broken; 0 if something was only left undone."""
    match check:
        case Not():
            return max(checker.decide(check).steps, default=0)
        case Called(times=int(times)):
            return next(iter(checker.calls_fitting(check)[times:]), 0)
        case Acts(before=str(tool)):
            gate = Called(called=tool, where=check.where, errors=True)
            return min(checker.calls_fitting(gate, forbidden=True), default=0)
        case AllOf(all=parts) | AnyOf(any=parts):
            unmet = [part for part in parts if checker.decide(part).met is False]
            return min(filter(None, (_offence(part, checker) for part in unmet)), default=0)
        case InOrder(in_order=parts):
            return _out_of_order(parts, checker)
        case _:
            return 0


def _out_of_order(parts: list[Check], checker: Checker) -> int:
    """The first step that came before what had to precede it."""
    steps = [max(checker.decide(part).steps, default=0) for part in parts]
    early = (
        step
        for index, step in enumerate(steps)
        if step and any(not earlier or earlier >= step for earlier in steps[:index])
    )
    return min(early, default=0)
