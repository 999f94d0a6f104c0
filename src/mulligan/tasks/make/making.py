"""Making a task from a conversation, with no model."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from mulligan.core.conversation import AgentStep, Conversation, Step, UserStep, agent_calls
from mulligan.core.conversation.speech import person_steps
from mulligan.core.findings import Finding
from mulligan.core.jsontext import digest
from mulligan.core.task import Criterion, Person, Recorded, Reference, Source, Split, Task
from mulligan.core.tools import Tool
from mulligan.core.wording import shorten, slugify
from mulligan.tasks.make import criteria

HELD_OUT_SHARE = 0.3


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
    """A judge is set, so `expected` can be graded."""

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
    def right_run(self) -> Conversation | None:
        return self.like or (None if self.went_wrong else self.conversation)


def split_of(conversation_id: str) -> Split:
    """Stable, and the same for all tasks from one conversation."""
    position = int(digest(conversation_id, size=4), 16) / 2**32
    return "held_out" if position < HELD_OUT_SHARE else "train"


def make_task(material: Material) -> Task:
    conversation, finding, like = material.conversation, material.finding, material.like
    production = _until_next_message(conversation.steps, finding.step) if finding else None
    production = production or conversation.steps
    right_run, history = material.right_run, material.history
    turns = [
        step.words
        for step in (like.steps if like else production[len(history) :])
        if isinstance(step, UserStep)
    ]
    writes_nothing = right_run and not criteria.writes_of(right_run.steps, material.tools)
    graded_by = _criteria(material)
    references = [
        Reference(
            label="production", expect="fail" if material.went_wrong else "pass", steps=production
        )
    ]
    if like:
        references.append(Reference(label="like", expect="pass", steps=like.steps))
    # Never the person's words: a slug ends up in baselines and CI logs.
    called = [call.tool for _, call in agent_calls((like or conversation).steps)]
    writes = [
        name for name in called if name in material.tools and material.tools[name].changes_records
    ]
    topic = finding.mode if finding else next(iter(writes or called), "reply")
    return Task(
        slug=f"{slugify(topic, 40) or 'task'}-{digest(conversation.id, size=3)}",
        title=shorten(finding.reason if finding else conversation.opening, 120),
        split=split_of(conversation.id),
        origin="failure" if material.went_wrong else "success",
        failure_mode=finding.mode if finding else None,
        expected=material.expected,
        draft=_lacks(material, graded_by, any(turns) or bool(history)),
        source=Source(
            conversation=conversation.id,
            finding=finding.id if finding else None,
            step=finding.step if finding else None,
            like=like.id if like else None,
            from_step=material.from_step,
        ),
        now=conversation.started.isoformat() if conversation.started else None,
        instructions=conversation.instructions,
        tools=list(material.tools.values()),
        recording=_recording(conversation, material, "")
        + (_recording(like, material, like.id) if like else []),
        history=history,
        person=Person(
            turns=list(filter(None, turns)), on_confirm=None if writes_nothing else "Yes."
        ),
        criteria=graded_by,
        references=references,
    )


def _criteria(material: Material) -> list[Criterion]:
    found: list[Criterion] = []
    given = len(material.history)
    if right_run := material.right_run:
        found += criteria.from_right_run(right_run.steps[given:], material.tools)
    if finding := material.finding:
        own = criteria.from_finding(
            finding, material.conversation.steps, material.tools, material.marked, given
        )
        # Beside a right run, which says what is required, a finding adds only its prohibition.
        found += own[-1:] if right_run else own
    if material.expected and material.judged:
        found.append(Criterion(id="expected", claim=material.expected))
    return criteria.with_unique_ids(found)


def _lacks(material: Material, graded_by: list[Criterion], has_turns: bool) -> str:
    if not has_turns:
        return "the conversation has no message from the person to start from"
    if graded_by:
        return ""
    if material.finding:
        return (
            f"step {material.finding.step} is not a call that a check can forbid. It needs a "
            "criterion: give --like with a conversation that did it right, or --expected and a "
            "judge"
        )
    return (
        "nothing says what went wrong. It needs a criterion: mark a step with `findings add`, "
        "give --like with a conversation that did it right, or --expected and a judge"
    )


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
            recording.append(
                Recorded(
                    tool=call.tool,
                    arguments=call.arguments,
                    result=call.result,
                    error=call.error,
                    conversation=origin,
                )
            )
    return recording
