"""What a task is made from, and putting it together with no store and no model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Literal

from mulligan.core.checks import Keeps
from mulligan.core.checks.keeping import as_check
from mulligan.core.conversation import (
    AgentStep,
    CallStep,
    Conversation,
    Step,
    UserStep,
    agent_calls,
)
from mulligan.core.conversation.speech import person_steps
from mulligan.core.findings import PERSON, Finding
from mulligan.core.jsontext import digest
from mulligan.core.rules import Rule
from mulligan.core.task import (
    Criterion,
    Person,
    Recorded,
    Reference,
    Source,
    Split,
    Task,
    with_unique_ids,
)
from mulligan.core.tools import Tool
from mulligan.core.tools.identifiers import identifiers
from mulligan.core.wording import shorten, slugify
from mulligan.tasks.correct.correction import played
from mulligan.tasks.make.answers import against_refusing
from mulligan.tasks.make.case import Case, Misstep
from mulligan.tasks.make.criteria import from_reference
from mulligan.tasks.make.lookups import as_recorded
from mulligan.tasks.make.mistake import from_misstep
from mulligan.tasks.make.person import person_of, plain_yes
from mulligan.tasks.make.rules import breaks_at, keeping, obstacle
from mulligan.tasks.make.subjects import writes_of

HELD_OUT_SHARE = 0.3
_NOT_THE_DEED: dict[str, Literal["omission", "words"]] = {"omission": "omission", "words": "words"}


@dataclass(frozen=True)
class Material:
    """All that one task is made from."""

    conversation: Conversation
    tools: dict[str, Tool]
    finding: Finding | None = None
    marked: set[int] = field(default_factory=set)
    """Every step of the conversation that has a finding."""
    like: Conversation | None = None
    expected: str = ""
    from_step: int | None = None
    judged: bool = False
    """A judge is set, so `expected` and `policy` can be graded."""
    policy: str = ""
    """The company's own sentence on the finding's failure mode."""
    is_fine: bool = False
    """The company has decided that the finding's failure mode is no mistake."""
    needs: str | None = None
    """The tool that the finding's rule puts before the wrong call."""
    rules: Sequence[Rule] = ()
    """All the team's."""
    broken: Rule | None = None
    """The one that the finding rests on."""

    @property
    def now(self) -> str | None:
        return self.conversation.started.isoformat() if self.conversation.started else None

    @property
    def went_wrong(self) -> bool:
        said_so = self.finding or self.like or self.conversation.passed is False
        return bool(said_so or (self.expected and not self.conversation.passed))

    @property
    def history(self) -> list[Step]:
        """The steps before `from_step`, ending where it is the agent's move."""
        steps, end = self.conversation.steps, (self.from_step or 1) - 1
        while self.from_step and end < len(steps) and isinstance(steps[end], UserStep):
            end += 1
        while end and isinstance(steps[end - 1], AgentStep):
            end -= 1
        return steps[:end]

    @property
    def correction(self) -> list[Step] | None:
        """The finding's, unless the user has named a conversation to go by."""
        return self.finding.correction if self.finding and not self.like else None

    @property
    def earlier(self) -> list[Step]:
        """Production's steps before the wrong one."""
        return self.conversation.steps[: self.finding.step - 1 if self.finding else None]

    def case(self, steps: Sequence[Step]) -> Case:
        return Case(steps, self.tools, len(self.history), self.now)

    @cached_property
    def production(self) -> Case:
        steps = self.conversation.steps
        until = _until_next_message(steps, self.finding.step) if self.finding else steps
        return self.case(until or steps)

    @cached_property
    def misstep(self) -> Misstep | None:
        if (finding := self.finding) is None:
            return None
        later = self.conversation.steps[len(self.production.steps) :]
        return Misstep(self.production, finding.step, finding.wrong, self.marked, self.needs, later)


def ungraded_task(material: Material) -> Task:
    """All but how it is graded. It is enough to borrow lookups for, and to play a correction."""
    conversation, finding, like = material.conversation, material.finding, material.like
    tools = material.tools
    script = like.steps if like else conversation.steps[len(material.history) :]
    # Never the person's words: a slug ends up in baselines and CI logs.
    called = [call.tool for _, call in agent_calls((like or conversation).steps)]
    writes = (name for name in called if name in tools and tools[name].changes_records)
    topic = finding.mode if finding else next(chain(writes, called), "reply")
    return Task(
        slug=f"{slugify(topic, 40) or 'task'}-{digest(conversation.id, size=3)}",
        split=split_of(conversation.id),
        origin="failure" if material.went_wrong else "success",
        failure_mode=finding.mode if finding else None,
        expected=material.expected,
        source=Source(
            conversation=conversation.id,
            finding=finding.id if finding else None,
            step=finding.step if finding else None,
            wrong=_NOT_THE_DEED.get(finding.wrong) if finding else None,
            like=like.id if like else None,
            from_step=material.from_step,
        ),
        now=material.now,
        instructions=conversation.instructions,
        tools=list(tools.values()),
        recording=_recording(conversation, material, "")
        + (_recording(like, material, like.id) if like else []),
        history=material.history,
        person=Person(turns=_turns([*script, *(material.correction or ())])),
    )


def make_task(material: Material, borrowed: Sequence[Recorded] = ()) -> Task:
    task, finding = ungraded_task(material), material.finding
    own = task.recording
    task = task.model_copy(update={"recording": [*own, *borrowed]})
    expect: Literal["pass", "fail"] = "fail" if material.went_wrong else "pass"
    steps = list(material.production.steps)
    references = [Reference(label="production", expect=expect, steps=steps)]
    recording, correction = task.recording, None
    if material.like:
        references.append(Reference(label="like", expect="pass", steps=material.like.steps))
    elif finding and material.correction:
        by = finding.correction_by or PERSON
        run = played(task, material.earlier, material.correction, by)
        # What its author states of this case comes before what is borrowed from another.
        recording, correction = [*own, *run.recorded, *borrowed], run.steps
        label = "corrected" if by == PERSON else "corrected (model-written)"
        steps = [*material.earlier, *correction]
        references.append(Reference(label=label, expect="pass", steps=steps))
    right = next((each.steps for each in references if each.expect == "pass"), None)
    person = _person(material, right, correction)
    criteria = with_unique_ids([*_criteria(material, right, person), *_for_the_judge(material)])
    task = task.model_copy(
        update={
            "title": _title(material, criteria),
            "draft": _lacks(material, criteria, bool(person.turns or task.history)),
            "recording": recording,
            "person": person,
            "criteria": criteria,
            "references": references,
        }
    )
    return against_refusing(task, material.case(right)) if right else task


def _turns(steps: Sequence[Step]) -> list[str]:
    return [step.words for step in steps if isinstance(step, UserStep) and step.words]


def _person(material: Material, right: list[Step] | None, correction: list[Step] | None) -> Person:
    steps, given = material.conversation.steps, len(material.history)
    if material.finding and not material.like:
        return person_of(material.earlier, steps, correction, material.tools, given)
    whole = right or steps
    writes_nothing = right is not None and not writes_of(right, material.tools)
    yes = None if writes_nothing else plain_yes(whole)
    return Person(turns=_turns(whole[given:]), on_confirm=yes)


def _criteria(material: Material, right: list[Step] | None, person: Person) -> list[Criterion]:
    misstep, rules = material.misstep, []
    for rule, check, why_not in applicable_rules(material, right):
        rules += [] if why_not else [keeping(rule, check)]
        if rule is material.broken and misstep and not why_not and breaks_at(check, misstep):
            misstep = replace(misstep, breach=check)
    if right is None:
        own = from_misstep(misstep, judged=any(_for_the_judge(material))) if misstep else []
        # Other rules do not say what went wrong here, so they make no task of a draft.
        first = int(bool(misstep and misstep.breach))
        return [*rules[:first], *own, *rules[first:]] if own else []
    case = material.case(right)
    corrected = bool(material.correction)
    return from_reference(
        case,
        misstep,
        production=material.production if material.went_wrong else None,
        corrected=corrected,
        allowed=list(_later_wishes(material, case, person)) if corrected else (),
        rules=rules,
    )


def applicable_rules(
    material: Material, right: list[Step] | None
) -> Iterator[tuple[Rule, Keeps, str]]:
    """Each as a check, the broken one first, with why the task cannot carry it if it cannot."""
    case = None if right is None else material.case(right)
    for rule in sorted(material.rules, key=lambda each: each is not material.broken):
        # The order that `before` asks for has a criterion of its own, for the same person.
        is_ordered = rule is material.broken and material.needs in material.tools
        if (
            (case or material.misstep)
            and not is_ordered
            and (check := as_check(rule, material.tools))
        ):
            yield rule, check, obstacle(check, case, material.misstep)


def _later_wishes(material: Material, right: Case, person: Person) -> Iterator[CallStep]:
    """What production went on to do, unmarked, where the script still asks for it.

    The correction does not speak of those records, so such a write is neither required nor wrong.
    """
    whole, misstep = Case(material.conversation.steps, material.tools), material.misstep
    assert misstep
    known = _turns(right.steps)
    others = set(person.turns).difference(known)
    later = [turn for turn in others if not any(turn in each for each in known)]
    settled = [*right.writes.values(), *filter(None, [misstep.call])]
    wished = identifiers(later) - identifiers(known)
    wished -= identifiers([call.arguments for call in settled])
    for number, call in whole.writes.items():
        is_later = number > len(material.production.steps) and number not in material.marked
        if is_later and whole.names(call) & wished:
            yield call


def _for_the_judge(material: Material) -> Iterator[Criterion]:
    if material.judged and material.expected:
        yield Criterion(id="expected", claim=material.expected)
    elif material.judged and material.policy:
        claim = f"Must do as the company has decided: “{material.policy}”"
        yield Criterion(id="policy", claim=claim)


def _title(material: Material, criteria: Sequence[Criterion]) -> str:
    """A person's own words, or else what production failed: a detector's reason quotes calls."""
    if (finding := material.finding) is None:
        return shorten(material.conversation.opening, 120)
    if finding.by == PERSON and not (finding.statements and finding.statements[0].confirms):
        return shorten(finding.reason, 120)
    failed = (each.claim for each in criteria if material.production.fails([each]))
    return shorten(next(failed, finding.mode).removesuffix("."), 120)


def _lacks(material: Material, graded_by: list[Criterion], has_turns: bool) -> str:
    if not has_turns:
        return "the conversation has no message from the person to start from"
    if graded_by:
        return ""
    if finding := material.finding:
        return (
            f"step {finding.step} is not a call that a check can forbid, and it has no correction"
        )
    return "nothing says what went wrong"


def _until_next_message(steps: Sequence[Step], number: int) -> list[Step]:
    """The steps to the end of the turn that holds step `number`: later ones react to it."""
    following = [at for at in person_steps(steps) if at > number]
    return list(steps[: following[0] - 1] if following else steps)


def _recording(conversation: Conversation, material: Material, origin: str) -> list[Recorded]:
    recording = []
    for _, call in agent_calls(conversation.steps):
        tool = material.tools.get(call.tool)
        if tool is None or not isinstance(call.arguments, dict):
            continue
        if call.result_missing and tool.kind == "write":
            break  # Nobody knows whether it happened, so later results cannot be placed.
        if not call.result_missing:
            recording.append(as_recorded(call, origin, borrowed=False))
    return recording


def split_of(conversation_id: str) -> Split:
    """Stable, and the same for all tasks from one conversation."""
    position = int(digest(conversation_id, size=4), 16) / 2**32
    return "held_out" if position < HELD_OUT_SHARE else "train"
