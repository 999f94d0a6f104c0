"""Findings, and the failure modes that they belong to."""

from collections.abc import Iterable
from datetime import datetime
from math import inf
from typing import Annotated, Any, Literal
from unicodedata import normalize

from pydantic import AfterValidator, Field, StringConstraints, field_serializer, field_validator

from mulligan.core.conversation import Step
from mulligan.core.data import Data, Written, optional
from mulligan.core.errors import MulliganError
from mulligan.core.jsontext import digest

Wrong = Literal["action", "arguments", "consent", "repetition", "omission", "words"]
"""What was wrong with a step. It decides what a task made from the finding forbids."""


OTHER = "Other"
"""The failure mode of findings that fit no other."""

PERSON = "person"
"""The author of every finding that is made by hand."""

ABSENT = "absent"
"""The label of a person's dismissed finding that speaks for the whole conversation."""

LIKE_A_REASON = "Findings with a reason like: "
"""Begins the definition of a mode that was discovered without a model."""

NO_STEP = 0
"""The `step` of a label that names none, and so is on the whole conversation. In JSON, null."""


_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))


def name_key(name: str) -> str:
    """The same for names of modes that differ only in spacing, case or Unicode form."""
    folded = normalize("NFKC", normalize("NFKC", name).casefold())
    return " ".join(folded.translate(_INVISIBLE).split())


def tidy_name(name: str) -> str:
    """A mode's name as it is stored."""
    return OTHER if name_key(name) == name_key(OTHER) else " ".join(name.split()) or name


def author_in_words(by: str) -> str:
    kind, _, name = by.partition(":")
    return {
        PERSON: "a person",
        "detector": f"the “{name.replace('-', ' ')}” detector",
        "model": f"the model {name}",
        "labels": f"the label set {name}",
    }.get(kind, by)


def joined(first: str, second: str) -> str:
    """Both texts, unless the lines of one hold the other."""
    if not first or f"\n{first}\n" in f"\n{second}\n":
        return second
    return first if not second or f"\n{second}\n" in f"\n{first}\n" else f"{first}\n{second}"


class FailureMode(Written):
    """A named kind of mistake, with the company's decision on it."""

    name: Annotated[
        str, StringConstraints(strip_whitespace=True, min_length=1), AfterValidator(tidy_name)
    ]
    category: str = ""
    definition: str = ""
    exclusions: str = ""
    """What looks like it and is not."""
    examples: list[str] = []
    wrong: Wrong = "action"
    decision: Literal["fix", "fine"] | None = None
    note: str = ""
    proposed: bool = False
    """A model or discovery named it, and no person has yet. Discovery may still regroup it."""
    retired: bool = False

    @property
    def is_raised(self) -> bool:
        """Whether reviews still report it."""
        return not self.retired and self.decision != "fine"

    @property
    def version(self) -> str:
        """Changes with any field, so that an edit can tell that it comes too late."""
        return digest({name: getattr(self, name) for name in FailureMode.model_fields})

    @property
    def meaning(self) -> str:
        """Changes with what a reviewer is to look for."""
        return digest(self.definition, self.exclusions)

    def disagrees_with(self, other: "FailureMode") -> bool:
        return {self.decision, other.decision} == {"fix", "fine"}

    def absorbing(self, other: "FailureMode") -> "FailureMode":
        """This mode after `other` is merged into it: the words of both, and either's decision."""
        if self.disagrees_with(other):
            raise MulliganError(
                f'the company decided "{self.name}" and "{other.name}" differently.',
                advice="Decide them alike first.",
                code="opposite_decisions",
            )
        texts = ("definition", "exclusions", "note")
        return self.model_copy(
            update={name: joined(getattr(self, name), getattr(other, name)) for name in texts}
            | {
                "category": self.category or other.category,
                "decision": self.decision or other.decision,
                "examples": list(dict.fromkeys([*self.examples, *other.examples])),
                "proposed": False,
                "retired": self.retired and other.retired,
            }
        )


class Shipment(Data):
    """That a mode's fix went out: at a time, or in a version of the agent."""

    at: datetime | None = None
    version: str | None = None
    recorded: datetime
    meaning: str
    """The mode's, when this was recorded."""

    def __str__(self) -> str:
        return f"on {self.at:%Y-%m-%d %H:%M} UTC" if self.at else f"in version {self.version}"


class Taxonomy(Data):
    """A frozen version of the failure modes, by their ids, which scores refer to."""

    version: int
    frozen: datetime
    modes: dict[int, FailureMode]

    @property
    def meaning(self) -> dict[int, tuple[str, ...]]:
        """What an annotator goes by. A new decision or note makes no new version."""
        return {
            id: (mode.name, mode.category, mode.definition, mode.exclusions, *mode.examples)
            for id, mode in self.modes.items()
        }


class Mark(Data):
    """A step marked wrong, before it is stored as a finding."""

    step: int
    reason: str
    evidence: list[int] = []
    """The other steps that show the mistake."""
    quote: str = optional("")
    """Words from the step or its evidence, checked to be there."""
    severity: Literal["low", "medium", "high"] | None = optional(None)
    at_fault: Literal["agent", "person", "tool", "evaluation"] = "agent"
    label: str = optional("")
    """Its author's own name for the mistake, whatever mode it is filed under."""
    rank: int | None = optional(None)
    """Its place among a reviewer's findings of the conversation. The decisive step has 1."""
    uncorrected: str = optional("")
    """Why the correction that its author proposed was dropped."""


class CorrectedMark(Mark):
    """A reviewer's mark, with its correction if the replay could play one."""

    correction: list[Step] | None = None


class Statement(Data):
    """What one person said of a step."""

    reason: str
    wrong: Wrong | None = None
    """None where they left it to the failure mode."""
    confirms: bool = optional(False)
    """They agreed with another's finding, and the words are its author's."""
    overruled: bool = optional(False)
    """Somebody has since settled what was wrong otherwise."""


def choices(statements: Iterable[Statement]) -> list[Wrong]:
    """The different things that people hold was wrong."""
    return list(dict.fromkeys(s.wrong for s in statements if s.wrong and not s.overruled))


def _disagreement(finding: dict[str, Any]) -> list[Wrong]:
    held = choices(finding.get("statements", ()))
    return held if len(held) > 1 else []


class Finding(Mark):
    """One step of one conversation, marked wrong. An imported label's step may be `NO_STEP`."""

    id: int
    conversation: str
    mode: str
    wrong: Wrong = "action"
    by: str
    """`person`, `detector:NAME`, `model:NAME`, or `labels:NAME` for imported labels."""
    dismissed: bool = False
    dismissal: str = optional("")
    """Why it was dismissed, where somebody said."""
    statements: list[Statement] = optional([])
    """All people are one author, so this has what each said. `reason` has all their reasons."""
    correction: list[Step] | None = optional(None)
    """What should have happened, from the wrong step on. Only stated results are part of it."""
    correction_by: str = optional("")
    """`person`, or `model:NAME` until a person confirms it."""
    expected: str = optional("")
    """The company's sentence on what is right, where one came with the correction."""
    disagreement: list[Wrong] = Field(default_factory=_disagreement)
    """People's choices of what was wrong, where they differ. `wrong` is then only one side."""

    @property
    def said(self) -> list[Statement]:
        """Its statements. One from before those were kept, or not a person's, is one itself."""
        return self.statements or [Statement(reason=self.reason, wrong=self.wrong)]

    @property
    def place(self) -> str:
        return "the whole conversation" if self.step == NO_STEP else f"step {self.step}"

    @field_serializer("step", when_used="json")
    def _step_or_null(self, step: int) -> int | None:
        return None if step == NO_STEP else step

    @field_validator("step", mode="before")
    @classmethod
    def _null_is_no_step(cls, step: object) -> object:
        return NO_STEP if step is None else step


class Mistake(Data):
    """All the findings of one step and failure mode. It counts, once, while any of them stands."""

    findings: list[Finding]

    @property
    def standing(self) -> list[Finding]:
        return [finding for finding in self.findings if not finding.dismissed]

    @property
    def is_undecided(self) -> bool:
        """It counts, and no person has marked or confirmed it."""
        return bool(self.standing) and not self.own

    @property
    def version(self) -> str:
        """Changes with any finding, so that a decision can tell that it comes too late."""
        return digest(sorted(each.model_dump_json() for each in self.findings))

    @property
    def own(self) -> Finding | None:
        """People's finding, if it stands."""
        return next((finding for finding in self.standing if finding.by == PERSON), None)

    @property
    def rank(self) -> int | None:
        """The best that a standing finding has."""
        return min((each.rank for each in self.standing if each.rank), default=None)

    @property
    def lead(self) -> Finding:
        """The one that a task is made from."""
        return self.own or (self.standing or self.findings)[0]

    @property
    def confirmation(self) -> Finding | None:
        """People's finding, where it only agrees with another and has no words of their own."""
        if (own := self.own) and own.statements:
            return own if all(each.confirms for each in own.statements) else None
        # One from before statements were kept is known by its reason alone.
        return own if own and [f.reason for f in self.findings].count(own.reason) > 1 else None


def mistakes(findings: Iterable[Finding]) -> list[Mistake]:
    """The findings by step and failure mode. A note that a mode is absent marks no mistake."""
    groups: dict[tuple[object, ...], list[Finding]] = {}
    for each in findings:
        if each.label != ABSENT or not each.dismissed:
            groups.setdefault((each.conversation, each.step, each.mode), []).append(each)
    return [Mistake(findings=group) for group in groups.values()]


def decisive_first(findings: Iterable[Finding]) -> list[Finding]:
    """In each conversation, the ranked mistakes by their rank, and then the others as they came."""
    conversations: dict[str, list[Finding]] = {}
    ranks: dict[tuple[str, int, str], int] = {}
    for each in findings:
        conversations.setdefault(each.conversation, []).append(each)
        if each.rank and not each.dismissed:
            key = each.conversation, each.step, each.mode
            ranks[key] = min(each.rank, ranks.get(key, each.rank))

    def place(each: Finding) -> float:
        return ranks.get((each.conversation, each.step, each.mode), inf)

    return [each for group in conversations.values() for each in sorted(group, key=place)]


class VoidFinding(Data):
    """What a reviewer claimed and could not show. It is kept to be read, and counts nowhere."""

    step: int
    mode: str
    reason: str
    quote: str
    why: str


Sample = Literal["all", "random", "suspects"]
"""How a conversation came to be reviewed. `Review.is_fair` says which can estimate a rate."""


class Review(Data):
    """That somebody read a conversation, so that no finding from them means no failure."""

    conversation: str
    by: str
    steps: int
    """How many steps it had then."""
    sample: Sample = "all"
    voided: int = 0
    """Findings that were thrown out, as for a quote that is not in the step."""
    void: list[VoidFinding] = []
    """Those findings."""
    newest_mode: int = 0
    """The id of the newest failure mode that there was to look for. The store sets it."""
    asked: list[int] = []
    """The ids of the only modes that it speaks of. With none, it looked for any mistake."""
    failure: str = ""
    """Why it could not be reviewed after all."""

    @property
    def is_fair(self) -> bool:
        """Whether it can estimate a rate. Imported labels are picked, unless said to be random."""
        return self.sample == "random" or (self.sample == "all" and self.by.startswith("model:"))
