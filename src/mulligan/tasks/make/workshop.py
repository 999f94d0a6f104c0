"""Gathering a task's material from the store, and keeping the task that is made of it."""

from dataclasses import dataclass
from itertools import count

from pydantic import ValidationError

from mulligan.core.conversation import Conversation, agent_calls
from mulligan.core.data import problems
from mulligan.core.errors import MulliganError
from mulligan.core.findings import Finding
from mulligan.core.task import Split, Task
from mulligan.core.tools import Tool
from mulligan.core.tools.catalogue import ToolCatalogue
from mulligan.core.tools.schemas import schema_problem
from mulligan.core.wording import counted
from mulligan.settings import Settings
from mulligan.store import Store
from mulligan.tasks.make.lookups import Library
from mulligan.tasks.make.making import Material, make_task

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
        return finding
    if order.like:
        return None
    modes = {each.mode.name: each.mode for each in store.modes.counted()}
    open_ones = [f for f in standing if modes[f.mode].is_raised and f.at_fault == "agent"]
    by_person = [each for each in open_ones if each.by == "person"]
    to_fix = [each for each in open_ones if modes[each.mode].decision == "fix"]
    return next(iter(by_person or to_fix or ([] if conversation.passed else open_ones)), None)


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
