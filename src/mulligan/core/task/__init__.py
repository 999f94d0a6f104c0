"""A task, and the benchmark file that holds tasks."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, NonNegativeInt, model_validator

from mulligan.core.checks import Check, Pattern
from mulligan.core.conversation import GoldCall, Step
from mulligan.core.data import Written, invalid, optional
from mulligan.core.jsontext import Canonical, digest, dumps, load_own
from mulligan.core.tools import Tool

T = TypeVar("T")

Split = Literal["train", "held_out"]
TaskState = Literal["ready", "draft", "stale", "retired"]
Version = tuple[str, str | None]
"""A digest of all else in a task, and its failure mode, which may since have been renamed."""

MODE_IS_FINE = "its failure mode was decided to be fine"
"""A reason for retirement that follows the decision, and so is nobody's edit of the task."""

_ERASED = "its content was deleted"


def _is_slug(slug: str) -> str:
    if not (0 < len(slug) <= 120 and all(c.isalnum() or c in "-_." for c in slug)):
        raise invalid(f'"{slug}" is no slug: use up to 120 letters, digits, "-", "_" and "."')
    return slug


Slug = Annotated[str, AfterValidator(_is_slug)]


DamageKind = Literal[
    "emptied", "truncated", "error", "corrupted", "amount", "date", "status", "noise"
]


class Damage(Written):
    """What a lookup gives the first time, in place of its result. A retry gets the true one."""

    kind: DamageKind
    result: Any
    evidence: list[str] = optional([])
    """The values in the true result that the task rests on."""


class Recorded(Written):
    """A call that really happened. Within one conversation, entries are in their true order."""

    __slots__ = ("_known",)  # A slot is no part of a copy, a comparison or a dump.

    tool: str
    arguments: dict[str, Any] = {}
    result: Any = None
    shared: str = optional("")
    """In a file, in place of `result`: its key in the benchmark's `results`."""
    error: bool = optional(False)
    conversation: str = optional("")
    """Where it was recorded, if not in the task's own conversation."""
    origin: Literal["own", "borrowed", "by hand"] = optional("own")
    """A lookup that is not the task's own stands for the time before any write."""
    stated_by: str = optional("")
    """The author of the correction that states this result, which no log holds."""
    after: list[GoldCall] = optional([])
    """The writes that a stated result comes after."""
    damage: Damage | None = optional(None)

    @model_validator(mode="after")
    def _has_a_result(self) -> Self:
        if ("result" in self.model_fields_set) == bool(self.shared):
            raise invalid('a recorded call needs either "result" or "shared"')
        return self

    def once(self, work: Callable[..., T], *given: Any, alike: object = None) -> T:
        """`work(self, *given)`, kept for the other tasks that borrow this very entry.

        It is worked out again when `alike`, which stands for `given`, differs.
        """
        try:
            known = self._known  # type: ignore[attr-defined]
        except AttributeError:
            object.__setattr__(self, "_known", known := {})
        if (found := known.get(work)) is None or found[0] != alike:
            found = known[work] = alike, work(self, *given)
        value: T = found[1]
        return value


def _in_full(entry: Recorded) -> Canonical:
    return Canonical.of(load_own(dumps(entry.model_dump())))


def _without_defaults(entry: Recorded) -> Canonical:
    return Canonical.of(load_own(dumps(entry.model_dump(exclude_defaults=True))))


class Fact(Written):
    """Something that the person knows."""

    text: str
    disclose: Literal["volunteer", "when_asked"] = "when_asked"
    asked_by: list[Pattern] = optional([])
    """A question that matches one of these is asking for it."""
    terms: list[str] = optional([])
    """Words that show that it has been given away."""

    @property
    def cannot_be_asked_for(self) -> bool:
        """Of a script, which tells a fact only when a question matches."""
        return self.disclose == "when_asked" and not self.asked_by


class Person(Written):
    brief: str = optional("")
    """The situation, for a model that plays the person."""
    turns: list[str] = []
    """The script."""
    facts: list[Fact] = optional([])
    on_confirm: str | None = optional("Yes.")
    """The answer to a request for consent that the script does not answer; null for none."""


class Criterion(Written):
    id: str
    claim: str
    check: Check | None = optional(None)
    """Decides the claim. Without one, the judge does."""
    fallback: Check | None = optional(None)
    """Decides the claim when there is no check and no judge."""

    @property
    def without_judge(self) -> Check | None:
        """What decides the claim where no judge does."""
        return self.check or self.fallback


class Reference(Written):
    """A known run, and how it should grade."""

    label: str
    expect: Literal["pass", "fail"]
    steps: list[Step]


class Source(Written):
    """What a task was made from."""

    conversation: str
    finding: int | None = optional(None)
    step: int | None = optional(None)
    wrong: Literal["omission", "words"] | None = optional(None)
    """Where the finding says that the step left something out, or was wrong in its words alone."""
    like: str | None = optional(None)
    from_step: int | None = optional(None)


class Variant(Written):
    """How a task was derived from another, so that the right kind of reply is known."""

    of: str
    gold: Literal["ask", "refuse"]
    withheld: str
    """The tool that is gone, or the value that the person leaves out."""
    turn: int
    """The key turn: which of the person's turns, counted from 1, calls for the gold class."""


class Hidden(Written):
    """How the diagnosis of rules hid a task's rules among others."""

    of: str
    among: int
    """How many other rules its instructions list."""
    generated: list[int] = optional([])
    """The places in that list, from 1, of the rules that are made up and not the team's."""


class Task(Written):
    """A replayable, graded case."""

    slug: Slug
    title: str = optional("")
    split: Split = "train"
    origin: Literal["failure", "success"] = "failure"
    failure_mode: str | None = optional(None)
    expected: str = optional("")
    """The right behaviour, in words."""
    draft: str = optional("")
    """What the task still lacks. A draft does not run."""
    stale: str = optional("")
    """Why the task may no longer describe production. It still runs."""
    retired: str = optional("")
    """Why the task was taken out of use. It does not run, and the gate does not miss it."""
    anonymised: bool = optional(False)
    variant: Variant | None = optional(None)
    source: Source | None = optional(None)
    now: str | None = optional(None)
    """The time at which the task takes place."""
    instructions: str = ""
    rules: list[str] = optional([])
    """The ids of the policy's rules that it needs, for the diagnosis of rules."""
    hidden: Hidden | None = optional(None)
    tools: list[Tool] = []
    recording: list[Recorded] = []
    history: list[Step] = optional([])
    """Production's steps up to the mistake. The agent goes on from them; they are not graded."""
    person: Person
    judge_facts: list[str] = optional([])
    """What is true, for the judge alone."""
    criteria: list[Criterion] = []
    references: list[Reference] = []
    earlier_hashes: dict[str, str] = optional({})
    """Written by Mulligan: its hashes before it was reworded, each with its identity then."""

    @property
    def tools_by_name(self) -> dict[str, Tool]:
        return {tool.name: tool for tool in self.tools}

    @property
    def right_run(self) -> Reference | None:
        """The first reference that should pass."""
        return next((each for each in self.references if each.expect == "pass"), None)

    @property
    def needs_judge(self) -> bool:
        """Whether a criterion has nothing else to decide it."""
        return not all(each.without_judge for each in self.criteria)

    @property
    def state(self) -> TaskState:
        if self.retired:
            return "retired"
        return "draft" if self.draft else "stale" if self.stale else "ready"

    @property
    def runs(self) -> bool:
        return not (self.draft or self.retired)

    def gravestone(self) -> "Task":
        """Its slug alone: enough for the gate to tell a retired task from a missing one."""
        return Task(
            slug=self.slug, split=self.split, retired=_ERASED, draft=_ERASED, person=Person()
        )

    @property
    def is_gravestone(self) -> bool:
        return self.draft == _ERASED

    @property
    def made_from(self) -> str | None:
        """The id of its own conversation."""
        return self.source.conversation if self.source else None

    @property
    def conversations(self) -> set[str]:
        """The conversations whose data it holds."""
        own = [self.source.conversation, self.source.like] if self.source else []
        return set(filter(None, [*own, *(entry.conversation for entry in self.recording)]))

    def version(self) -> Version:
        """Changes with anything that a person can write, however the JSON is laid out."""
        fields = self.model_dump(exclude={"failure_mode", "earlier_hashes", "recording"})
        if self.retired == MODE_IS_FINE:
            del fields["retired"]
        recording = Canonical.of_list([entry.once(_in_full) for entry in self.recording])
        return digest(load_own(dumps(fields)) | {"recording": recording}), self.failure_mode

    def content_hash(self) -> str:
        """The hash that every release stores. It also changes with some wording; see `has_hash`."""
        return digest(self._content())

    def identity(self) -> str:
        """Changes only with what is played or graded."""
        return _identity(self._content())

    def hashes(self) -> list[str]:
        """Every hash that a run or a baseline may know this task by, `content_hash` first."""
        content = self._content()
        own = [digest(content), identity := _identity(content)]
        earlier = [hash for hash, of in self.earlier_hashes.items() if of == identity]
        return list(dict.fromkeys(own + earlier))

    def has_hash(self, *stored: str) -> bool:
        """Whether a result stored under any of these hashes is a result of this task."""
        return not set(stored).isdisjoint(self.hashes())

    def succeeding(self, old: "Task") -> "Task":
        """This task in place of `old`, whose results stay its own if only wording has changed."""
        own, identity = self.hashes(), self.identity()
        known = {*own, *(old.hashes() if old is not self and identity == old.identity() else ())}
        earlier = dict.fromkeys(sorted(known - {own[0], identity}), identity)
        return self.model_copy(update={"earlier_hashes": earlier})

    def _content(self) -> dict[str, Any]:
        labels = {"slug", "title", "split", "origin", "failure_mode", "source", "references"}
        labels |= {"stale", "retired", "anonymised", "rules", "hidden", "earlier_hashes"}
        content: dict[str, Any] = load_own(
            dumps(self.model_dump(exclude={*labels, "recording"}, exclude_defaults=True))
        )
        if entries := [entry.once(_without_defaults) for entry in self.recording]:
            content["recording"] = Canonical.of_list(entries)
        for tool in content.get("tools", []):
            tool.pop("kind_from", None)
            tool.pop("unsure", None)
        return content


def _identity(content: dict[str, Any]) -> str:
    """A judge reads a claim only where no check decides it; nothing in a trial reads the rest."""
    played = {name: part for name, part in content.items() if name not in ("expected", "draft")}
    played["criteria"] = [each.get("check", each) for each in content.get("criteria", [])]
    played["variant"] = content.get("variant", {}) | {"of": None}
    return digest(played)


class Borrowed(Written):
    """The benchmark's `lookups` from one key to another, both included."""

    first: str
    last: str
    count: int
    """How many those are, so that no edit or merge of the file lends a task more by accident."""
    at: NonNegativeInt | None = optional(None)
    """How many entries of the task's `recording` come before them, if not all."""


class FiledTask(Task):
    """A task in a benchmark file."""

    borrows: list[Borrowed] = optional([])
    """The rest of its recording."""


class FiledLookup(Written):
    """A lookup that tasks borrow, under the key by which they name it."""

    key: str
    call: Recorded


class Benchmark(Written):
    """A file of tasks."""

    schema_url: str | None = optional(None, alias="$schema")
    format: Literal["mulligan.benchmark/v1"]
    tasks: list[FiledTask]
    lookups: list[FiledLookup] = optional([])
    """The lookups that tasks borrow, each stored once. Their order matters."""
    results: dict[str, Any] = optional({})
    """Results that several tasks have, each stored once."""
    packed: str = optional("")
    """In a run's copy: `lookups` and `results`, as one JSON object in zlib and then base64."""

    @model_validator(mode="before")
    @classmethod
    def _is_an_object(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            raise invalid('a benchmark is an object with "format" and "tasks"')
        return data


def with_unique_ids(criteria: Sequence[Criterion]) -> list[Criterion]:
    unique: dict[str, Criterion] = {}
    twins = dict.fromkeys((criterion.id for criterion in criteria), 0)
    for criterion in criteria:
        if unique.get(criterion.id) != criterion:
            id = criterion.id
            id = f"{id}-{twins[id] + 1}" if id in unique else id
            for end in range(len(id) + 1) if id not in unique else ():
                if id[:end] in twins:
                    twins[id[:end]] += 1
            unique[id] = criterion.model_copy(update={"id": id})
    return list(unique.values())
