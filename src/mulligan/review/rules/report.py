"""How rules fare on the logs, and how that agrees with what is known of them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import get_args

from mulligan.core.conversation import Conversation
from mulligan.core.data import Data
from mulligan.core.errors import MulliganError
from mulligan.core.findings import Mark
from mulligan.core.progress import Progress, Status
from mulligan.core.rules import Rule
from mulligan.core.rules.referee import Ruling, Verdict, rulings_on_log
from mulligan.core.statistics import Estimate, wilson
from mulligan.core.tools import Tool
from mulligan.core.tools.catalogue import ToolCatalogue
from mulligan.review.detectors.reading import Undecided
from mulligan.review.detectors.rule import RuleDetector
from mulligan.review.rules.hindsight import Hindsight, corrected_steps
from mulligan.store import Store


class ExampleRuling(Data):
    conversation: str
    step: int
    reason: str
    evidence: list[int]
    good: bool | None
    """Whether the conversation went well, by its labels or else its outcome."""


@dataclass
class Agreement:
    """Conversations in which a rule breaks, against those that are known to be bad or good."""

    bad: int = 0
    good: int = 0
    breaks_in_bad: int = 0
    breaks_in_good: int = 0
    precision: Estimate | None = None
    recall: Estimate | None = None

    def count(self, good: bool | None, breaks: bool) -> None:
        if good:
            self.good += 1
            self.breaks_in_good += breaks
        elif good is not None:
            self.bad += 1
            self.breaks_in_bad += breaks

    def estimate(self) -> None:
        hits, flagged = self.breaks_in_bad, self.breaks_in_bad + self.breaks_in_good
        self.precision = wilson(hits / flagged, flagged) if flagged else None
        self.recall = wilson(hits / self.bad, self.bad) if self.bad else None


@dataclass
class Corrections:
    """The mistakes that people have corrected. A right rule breaks in no correction."""

    mistakes: int = 0
    caught: int = 0
    """Those at whose step it breaks."""
    hold: int = 0
    breaks: int = 0
    undecided: int = 0
    """With the two before, the corrections that it applies to."""


@dataclass
class Share:
    """Conversations in which a rule was decided, and those of them in which it breaks."""

    decided: int = 0
    breaks: int = 0


@dataclass
class Figures:
    """`holds`, `breaks`, `undecided` and `broken` count steps. A `check` counts conversations."""

    holds: int = 0
    breaks: int = 0
    undecided: int = 0
    broken: int = 0
    applies_in: int = 0
    breaks_in: int = 0
    """With `applies_in`, conversations."""
    outcomes: Agreement = field(default_factory=Agreement)
    labels: Agreement = field(default_factory=Agreement)
    labelled_steps: int = 0
    """The labelled steps at which it breaks."""
    corrections: Corrections = field(default_factory=Corrections)
    good: Share = field(default_factory=Share)
    unjudged: Share = field(default_factory=Share)
    """Those with neither a label nor an outcome."""


@dataclass(kw_only=True)
class RuleReport(Figures):
    name: str
    definition: str
    examples: dict[str, list[ExampleRuling]]
    """By verdict, each from another conversation. Breaches in good ones come first."""


class RulesReport(Data):
    conversations: int
    rules: list[RuleReport]
    together: Figures
    """Of all the rules as one."""
    misread: int = 0
    """Left out, since the import misread them. They are not among `conversations`."""

    @property
    def exit_code(self) -> int:
        return 1 if self.together.broken else 0


def check_has_logs(store: Store) -> None:
    if not store.conversations.count():
        problem, advice = "there are no conversations to try rules on.", "Import some logs first."
        raise MulliganError(problem, advice=advice, code="none_to_review")


def followed(store: Store, progress: Progress) -> Iterator[Conversation]:
    """Every conversation, counted in `progress` as it is taken."""
    check_has_logs(store)
    read, total = 0, store.conversations.count()
    progress.status = lambda: Status(read, total, "conversations read")
    for conversation in store.conversations:
        yield conversation
        read += 1


def report_on(
    rules: Sequence[Rule],
    conversations: Iterable[Conversation],
    catalogue: ToolCatalogue,
    hindsight: Hindsight,
    examples: int,
) -> RulesReport:
    reports = [
        RuleReport(
            name=r.name, definition=r.definition, examples={v: [] for v in get_args(Verdict)}
        )
        for r in rules
    ]
    together, read, misread = Figures(), 0, 0
    for conversation in conversations:
        if conversation.misread:
            misread += 1
            continue
        read += 1
        tools = catalogue.tools_of(conversation)
        actual = _by_rule(rules, conversation, tools)
        corrected = {
            step: _by_rule(
                rules,
                conversation.model_copy(update={"steps": corrected_steps(conversation, f, tools)}),
                tools,
            )
            for step, f in hindsight.corrected.get(conversation.id, {}).items()
        }
        for index, figures in enumerate([*reports, together]):
            _count(figures, actual[index], conversation, hindsight)
            for step, given in corrected.items():
                _count_correction(figures.corrections, step, actual[index], given[index])
        for report, own in zip(reports, actual, strict=False):
            _keep_examples(report, own, conversation, hindsight, examples)
    for figures in (*reports, together):
        figures.outcomes.estimate()
        figures.labels.estimate()
    return RulesReport(conversations=read, rules=reports, together=together, misread=misread)


def _by_rule(
    rules: Sequence[Rule], conversation: Conversation, tools: Mapping[str, Tool]
) -> list[list[Ruling]]:
    """Each rule's rulings, and last those of all."""
    found = list(rulings_on_log(rules, conversation, tools))
    found += (_checked(rule, conversation, tools) for rule in rules if rule.check)
    return [*([each for each in found if each.rule is rule] for rule in rules), found]


def _checked(rule: Rule, conversation: Conversation, tools: Mapping[str, Tool]) -> Ruling:
    """A `check` is about the whole conversation, so it has one ruling."""
    found, last = (
        next(RuleDetector(rule).detect(conversation, tools), None),
        len(conversation.steps),
    )
    if isinstance(found, Mark):
        return Ruling(rule, found.step, "breaks", found.reason, evidence=found.evidence)
    if found is None:
        return Ruling(rule, last, "holds", "")
    why = (
        "a call's result is missing" if found is Undecided.DATA else "some words could not be read"
    )
    return Ruling(rule, last, "undecided", why)


def _count(
    figures: Figures, given: Sequence[Ruling], conversation: Conversation, hindsight: Hindsight
) -> None:
    for ruling in given:
        setattr(figures, ruling.verdict, getattr(figures, ruling.verdict) + 1)
    breaches = {ruling.step for ruling in given if ruling.verdict == "breaks"}
    breaks = bool(breaches)
    figures.applies_in += bool(given)
    figures.breaks_in += breaks
    figures.outcomes.count(conversation.passed, breaks)
    if (wrong := hindsight.labelled.get(conversation.id)) is not None:
        figures.labels.count(not wrong, breaks)
        figures.labelled_steps += len(wrong & breaches)
    good = hindsight.is_good(conversation)
    if good is not False and (breaks or any(ruling.verdict == "holds" for ruling in given)):
        share = figures.good if good else figures.unjudged
        share.decided += 1
        share.breaks += breaks


def _count_correction(
    counts: Corrections, step: int, actual: Sequence[Ruling], corrected: Sequence[Ruling]
) -> None:
    counts.mistakes += 1
    counts.caught += any(each.step == step and each.verdict == "breaks" for each in actual)
    verdicts = {each.verdict for each in corrected if each.step >= step}
    if "breaks" in verdicts:
        counts.breaks += 1
    elif verdicts == {"holds"}:
        counts.hold += 1
    elif verdicts:
        counts.undecided += 1


def _keep_examples(
    report: RuleReport,
    given: Sequence[Ruling],
    conversation: Conversation,
    hindsight: Hindsight,
    most: int,
) -> None:
    good = hindsight.is_good(conversation)
    for verdict, ruling in {each.verdict: each for each in reversed(given)}.items():
        kept = report.examples[verdict]
        example = ExampleRuling(
            conversation=conversation.id,
            step=ruling.step,
            reason=ruling.reason,
            evidence=ruling.evidence,
            good=good,
        )
        kept.append(example)
        if verdict == "breaks":
            kept.sort(key=lambda each: not each.good)
        del kept[most:]
