"""What a review reports. A model's part fills in while it reads."""

from collections import Counter
from dataclasses import dataclass, field

from mulligan.core.data import Data, optional
from mulligan.core.findings import Sample
from mulligan.core.usage import Usage
from mulligan.core.wording import dollars
from mulligan.models.batch.report import BatchReport


@dataclass
class ReviewerAgreement:
    conversations: int = 0
    """Those that every reviewer has read."""
    all_flag: int = 0
    none_flag: int = 0
    differ: int = 0
    steps_by_any: int = 0
    steps_by_all: int = 0


@dataclass
class Forecast:
    conversations: int = 0
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0
    """In US dollars; `None` where the price is unknown."""
    cost_of_asking_again: float | None = 0
    """On top, if every answer has a quote or a correction to mend."""
    cost_of_joining: float | None = 0
    """On top, for joining the modes that the review names and filing labels under them."""

    @property
    def price(self) -> str:
        if self.cost is None:
            return "price unknown"
        likely = self.cost + (self.cost_of_joining or 0)
        most = likely + (self.cost_of_asking_again or 0)
        joining = " with the joining of modes" * (likely > self.cost)
        mending = f", or up to {dollars(most)} if every answer needs mending"
        return f"about {dollars(likely)}{joining}{mending * (most > likely)}"


@dataclass
class ReviewerReport:
    """One model's work in this run."""

    model: str
    estimate: Forecast = field(default_factory=Forecast)
    already_reviewed: int = 0
    reviewed: int = 0
    flagged: int = 0
    findings: int = 0
    corrected: int = 0
    """Findings with a correction that the replay could play."""
    uncorrected: int = 0
    """Those whose correction was dropped."""
    mended: int = 0
    """Those whose quote or correction was right at the second try."""
    unmended: int = 0
    """Conversations whose second try was not paid for or not answered. A rerun makes it."""
    voided: int = 0
    duplicates: int = 0
    not_raised: int = 0
    compressed: int = 0
    in_parts: int = 0
    unreviewed: int = 0
    failures: Counter[str] = field(default_factory=Counter)
    usage: Usage = field(default_factory=Usage)


@dataclass
class ModesJoined:
    """How a review ended. What it cost is in its first reviewer's `usage`."""

    joined: dict[str, list[str]] = field(default_factory=dict)
    """By a mode's name, the proposed modes that are now other names for it."""
    labels_filed: int = 0
    unread: int = 0
    """Proposals and labels that stay as they were, for want of a usable answer."""
    stopped: str = ""


@dataclass
class ModelReport:
    sample: Sample
    drawn: int
    population: int
    modes_left_out: int
    reviewers: list[ReviewerReport]
    budget_spent: bool = False
    agreement: ReviewerAgreement | None = None
    rulings: int = 0
    """The people's rulings that guide it."""
    modes: ModesJoined = field(default_factory=ModesJoined)
    misread: int = 0
    """Drawn, and then left out since the import misread them. They are not among `drawn`."""


@dataclass
class ReaderReport:
    """The work of a model that read words for the detectors."""

    model: str
    tools_settled: int = 0
    unread: int = 0
    """Texts whose request failed or could not be paid for."""
    budget_spent: bool = False
    usage: Usage = field(default_factory=Usage)


class ReviewResult(Data):
    conversations: int = 0
    """All that the detectors have read, now or in an earlier review that still holds."""
    read: int = 0
    """Those that a detector had to read now."""
    flagged: int = 0
    """Conversations with a mistake that a detector marks."""
    new: int = 0
    withdrawn: int = 0
    """Earlier findings that the detectors no longer make, say after a tool's kind was set."""
    changed: int = 0
    """Conversations left unreviewed, as they were extended or deleted while being read."""
    not_raised: list[str] = []
    """Modes that the company called fine or retired, whose detectors did not run."""
    by_mode: dict[str, int] = {}
    """The mistakes that the detectors mark, the commonest mode first."""
    undecided: int = 0
    """Conversations in which a detector could not decide something. They are not known clean."""
    undecided_by_mode: dict[str, int] = {}
    unsure_tools: list[str] = []
    """Those whose kind is unsure, if that is what left something undecided."""
    misread: bool = False
    """Whether some are undecided since the import misread them."""
    unread_words: bool = False
    """Whether words whose meaning could not be told left something undecided."""
    rules_lacking_data: list[str] = []
    unknown_rule_tools: dict[str, list[str]] = {}
    """For each rule, the tools that it names and that no log calls or declares."""
    broken_rules: dict[str, str] = {}
    """For each rule that could not be evaluated, the first place and the error."""
    reader: ReaderReport | None = optional(None)
    mistakes: int = 0
    """All that the workspace has afterwards, whoever marked them."""
    dry_run: bool = False
    models: ModelReport | None = optional(None)
    batch: BatchReport | None = optional(None)

    @property
    def unreviewed(self) -> int:
        return sum(each.unreviewed for each in self.models.reviewers) if self.models else 0

    @property
    def exit_code(self) -> int:
        unread = self.reader and self.reader.unread
        unmended = self.models and any(each.unmended for each in self.models.reviewers)
        unfinished = self.unreviewed or unmended or unread or (self.batch and self.batch.waiting)
        return 3 if (unfinished or self.broken_rules) and not self.dry_run else 0
