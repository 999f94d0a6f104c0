"""Making a task: its material from the store, the task itself, and finishing and keeping it."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from pydantic import ValidationError

from mulligan.core.conversation import AgentStep, Conversation, Step, UserStep, agent_calls
from mulligan.core.conversation.speech import person_steps
from mulligan.core.data import problems
from mulligan.core.errors import MulliganError
from mulligan.core.findings import NO_STEP, Finding
from mulligan.core.jsontext import digest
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
from mulligan.core.tools.catalogue import ToolCatalogue
from mulligan.core.tools.schemas import schema_problem
from mulligan.core.usage import Usage
from mulligan.core.wording import counted, shorten, slugify
from mulligan.evals.soundness.check import Soundness, check_task, check_with_judge
from mulligan.models.errors import BudgetSpent
from mulligan.models.hub import Models
from mulligan.models.model import Meter
from mulligan.privacy.anonymiser import anonymise
from mulligan.settings import Settings
from mulligan.store import Store
from mulligan.tasks.draft.drafter import draft
from mulligan.tasks.make import criteria
from mulligan.tasks.make.lookups import Library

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
    return with_unique_ids(found)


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


_MOST_LENDERS = 5000


@dataclass(frozen=True)
class Order:
    """What the user asked for."""

    conversation: str
    finding: int | None = None
    like: str | None = None
    expected: str = ""
    slug: str | None = None
    split: Split | None = None
    from_step: int | None = None
    keeps_earlier: bool = False
    """No stored task is replaced, other than `instead_of`."""
    instead_of: Task | None = None
    """The task to replace, as it was read."""


@dataclass(frozen=True)
class Made:
    task: Task
    material: Material
    notes: list[str]


class Workshop:
    """Makes the tasks of one command, which borrow from one library."""

    def __init__(self, store: Store, settings: Settings, orders: list[Order], days: float) -> None:
        self._store, self._days, self._judged = store, days, bool(settings.models.judge)
        self._catalogue = store.tools.catalogue(settings.tools)
        times = [store.conversations.get(order.conversation).started for order in orders]
        window = list(filter(None, times)) if all(times) else []
        lenders = store.conversations.around(window, days, _MOST_LENDERS) if days else ()
        self._library = Library(lenders, self._catalogue)

    def make(self, order: Order) -> Made:
        """The task for `order`, not yet stored. Storing it replaces one from the same order."""
        material = self._material(order)
        task = make_task(material)
        borrowed = self._library.lend(task, material.conversation.started, self._days)
        task = task.model_copy(update={"recording": task.recording + borrowed})
        notes = _notes(material, order)
        if borrowed:
            notes.append(f"{counted(len(borrowed), 'lookup')} borrowed from other conversations")
        return Made(_placed(self._store, task, order), material, notes)

    def _material(self, order: Order) -> Material:
        store = self._store
        conversation = store.conversations.get(order.conversation)
        like = store.conversations.get(order.like) if order.like else None
        if like and like.id == conversation.id:
            raise MulliganError("--like must name another conversation: one that did it right.")
        standing = store.findings.listed(conversation=conversation.id)
        finding = chosen_finding(store, order, conversation, standing)
        if order.from_step is not None:
            _check_from_step(order, finding.step if finding else len(conversation.steps))
        return Material(
            conversation=conversation,
            tools=_tools(store, self._catalogue, [conversation, *filter(None, [like])]),
            finding=finding,
            marked={each.step for each in standing},
            like=like,
            expected=order.expected.strip(),
            from_step=order.from_step,
            judged=self._judged,
        )


def _check_from_step(order: Order, last: int) -> None:
    if order.like:
        raise MulliganError("--from-step cannot go with --like, whose history is another.")
    if not 1 <= (order.from_step or 0) <= last:
        raise MulliganError(
            f"--from-step must be from 1 to {last}: the wrong step, or the conversation's last."
        )


def chosen_finding(
    store: Store, order: Order, conversation: Conversation, standing: list[Finding]
) -> Finding | None:
    """The one named; else a person's, else one the company wants fixed, else the earliest."""
    if order.finding is not None:
        finding = store.findings.get(order.finding)
        if finding.conversation != conversation.id:
            raise MulliganError(
                f"finding {finding.id} is in conversation {finding.conversation}, "
                f"not in {conversation.id}."
            )
        return _with_a_step(finding)
    if order.like:
        return None
    modes = {each.mode.name: each.mode for each in store.modes.counted()}
    open_ones = [f for f in standing if modes[f.mode].is_raised and f.at_fault == "agent"]
    open_ones = [each for each in open_ones if each.step != NO_STEP] or open_ones
    by_person = [each for each in open_ones if each.by == "person"]
    to_fix = [each for each in open_ones if modes[each.mode].decision == "fix"]
    chosen = by_person or to_fix or ([] if conversation.passed else open_ones)
    return _with_a_step(chosen[0]) if chosen else None


def _with_a_step(finding: Finding) -> Finding:
    if finding.step == NO_STEP:
        raise MulliganError(
            f'finding {finding.id} says that {finding.conversation} shows "{finding.mode}", '
            "but not at which step.",
            advice="Mark the wrong step, and make the task from that finding.",
            code="finding_without_step",
            conversation=finding.conversation,
        )
    return finding


def _tools(store: Store, catalogue: ToolCatalogue, sources: list[Conversation]) -> dict[str, Tool]:
    """The declared tools or, failing those, all that this agent calls: a fix may need one."""
    declared = {tool.name: tool for source in reversed(sources) for tool in source.tools}
    seen = sources if sources[0].tools else sources + store.conversations.of_same_agent(sources[0])
    called = sorted({call.tool for each in seen for _, call in agent_calls(each.steps)})
    tools = {}
    for name in dict.fromkeys([*declared, *called]):
        definition = declared.get(name, catalogue.definitions.get(name))
        tool = catalogue.tool(name, definition)
        if schema_problem(tool.parameters):  # Logs hold schemas that no validator accepts.
            parameters = catalogue.usage[name].schema() if name in catalogue.usage else {}
            tool = tool.model_copy(update={"parameters": parameters, "inferred": True})
        tools[name] = tool
    return tools


def _placed(store: Store, task: Task, order: Order) -> Task:
    """`task` with a slug that is its own, in the split of its conversation's other tasks."""
    slug = order.instead_of.slug if order.instead_of else order.slug or task.slug
    for number in count(2):
        holder = store.tasks.find(slug)
        if holder is None or order.instead_of:
            break
        if holder.source == task.source and not order.keeps_earlier:
            break
        if order.slug and holder.source and holder.source.conversation == order.conversation:
            break
        if order.slug:
            raise MulliganError(f'another task is named "{slug}".', advice="Give another --slug.")
        slug = f"{task.slug}-{number}"
    assert task.source
    siblings = [t for t in store.tasks.of_conversation(task.source.conversation) if t.slug != slug]
    split = siblings[0].split if siblings else order.split or (holder or task).split
    if order.split not in (None, split):
        raise MulliganError(
            f'this conversation already has the task "{siblings[0].slug}" in the split {split}.',
            advice="All tasks from one conversation share a split. Leave --split out.",
        )
    try:
        return Task.model_validate(dict(task) | {"slug": slug, "split": split})
    except ValidationError as error:
        raise MulliganError(problems(error)[0]) from None


def _notes(material: Material, order: Order) -> list[str]:
    notes = []
    if material.finding and order.finding is None:
        finding = material.finding
        notes.append(f"made from finding {finding.id} ({finding.mode}); --finding picks another")
    if material.expected and not material.judged:
        notes.append("--expected is kept with the task but is not graded, as no judge is set")
    if material.like and material.like.passed is False:
        notes.append(f"the log says that {material.like.id}, given as --like, itself failed")
    if any(call.result_missing for _, call in agent_calls(material.conversation.steps)):
        notes.append("some calls have no result in the log, so the recording lacks them")
    return notes


@dataclass(frozen=True)
class Finish:
    borrow_days: float = 1
    drafter: str | None = None
    anonymised: bool = False
    budget: float | None = None


def anonymised(store: Store, task: Task) -> Task:
    """One workspace gives a person the same stand-in in every task."""
    key = store.bookmarks.setdefault("anonymising key", secrets.token_hex(32))
    return anonymise(task, bytes.fromhex(key))


async def make_tasks(
    store: Store,
    settings: Settings,
    orders: list[Order],
    finish: Finish,
    on_task: Callable[[Made, Soundness], None],
    on_stage: Callable[[str], None] = lambda stage: None,
) -> Usage:
    """Each task is stored as it is done, so a spent budget or a kill loses none."""
    on_stage("Gathering the recorded calls")
    workshop = Workshop(store, settings, orders, finish.borrow_days)
    async with Models(settings, budget=finish.budget) as models:
        drafter = await models.open(finish.drafter, cache=True) if finish.drafter else None
        judge = None
        if drafter and settings.models.judge:
            judge = await models.open(settings.models.judge, cache=True)
        for order in orders:
            made = workshop.make(order)
            task, finding = made.task, made.material.finding
            try:
                if drafter:
                    mode = store.modes.find(finding.mode) if finding else None
                    about = {
                        "reason": finding.reason if finding else "",
                        "note": mode.note if mode else "",
                    }
                    on_stage(f"{finish.drafter} is drafting it and playing a corrected run")
                    task = await draft(task, drafter, judge=judge, **about)
                task = anonymised(store, task) if finish.anonymised else task
                on_stage("Checking it")
                soundness = (
                    await check_with_judge(task, judge, Meter()) if judge else check_task(task)
                )
            except BudgetSpent:
                break
            if order.keeps_earlier:
                store.tasks.replace([(order.instead_of, task)])
            else:
                store.tasks.save(task)
            notes = [note for note in made.notes if not (drafter and note.startswith("--expected"))]
            on_task(replace(made, task=task, notes=notes), soundness)
    return models.usage
