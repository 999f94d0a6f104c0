"""Making tasks: from an order to its material, to a task, to a checked and stored one."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import count
from typing import Literal

from pydantic import Field, ValidationError

from mulligan.core.conversation import Step
from mulligan.core.data import Data, problems
from mulligan.core.errors import BadOption, MulliganError
from mulligan.core.findings import OTHER, Finding
from mulligan.core.progress import Note, Progress, Status
from mulligan.core.task import (
    Recorded,
    Reference,
    Split,
    Task,
)
from mulligan.core.usage import Usage
from mulligan.core.wording import shorten
from mulligan.evals.soundness.check import Soundness, check_with_judge
from mulligan.evals.soundness.strength import GradedControl, Strength
from mulligan.models.errors import BudgetSpent, ModelFailure
from mulligan.models.forecast import DryRun, Forecaster
from mulligan.models.hub import Models
from mulligan.models.model import Meter, Model
from mulligan.models.words import Words
from mulligan.settings import Settings
from mulligan.store import Store
from mulligan.tasks.draft.drafter import Complaint, author, write_correction
from mulligan.tasks.draft.meaning import with_meaning
from mulligan.tasks.exchange import anonymised
from mulligan.tasks.make.forecast import forecast_task
from mulligan.tasks.make.lookups import Library
from mulligan.tasks.make.material import Material, make_task, ungraded_task
from mulligan.tasks.make.orders import MaterialFinder, Order
from mulligan.tasks.notes import notes_on_grading, notes_on_material

_MOST_LENDERS = 5000
_Outcome = Literal["made", "replaced", "kept"]


class MadeTask(Data):
    slug: str
    conversation: str
    outcome: _Outcome
    """What became of the slug. With `kept`, the rest is about the task that was there."""
    split: Split
    draft: str | None
    notes: list[Note]
    sound: bool
    problems: list[str]
    warnings: list[str]
    strength: Strength | None
    weakness: Note | None
    """The control that passes a weak task, and the one thing that would make it strong."""
    controls: list[GradedControl]
    task: Task = Field(exclude=True, repr=False)
    soundness: Soundness = Field(exclude=True, repr=False)


class MadeTasks(list[MadeTask]):
    usage = Usage()
    not_made = 0
    """Those that the budget did not reach."""

    @property
    def exit_code(self) -> int:
        """1 if a task is unsound. 3 if one is not made, or cannot be graded yet."""
        faulty = [each.soundness for each in self if each.outcome != "kept" and not each.sound]
        if any(each.soundness.unsound for each in self):
            return 1
        return 3 if faulty or self.not_made else 0


class Maker:
    """Makes the tasks of one job, which borrow from one library."""

    def __init__(
        self, store: Store, settings: Settings, orders: Sequence[Order], borrow_days: float = 1
    ) -> None:
        self._store, self._settings, self._orders, self._days = store, settings, orders, borrow_days
        self._catalogue = store.tools.catalogue(settings.tools)
        self._material = MaterialFinder(store, settings, self._catalogue).material
        self._stage = "Gathering the recorded calls"

    async def make(
        self, drafter: str | None, budget: float | None, progress: Progress
    ) -> MadeTasks:
        """Each task is stored as it is done, so a spent budget or a kill loses none."""
        made = MadeTasks()
        materials = list(map(self._material, self._orders))  # A bad order costs nothing.
        async with Models(self._settings, budget=budget) as models:
            progress.status = lambda: Status(what=self._stage, usage=models.usage)
            for order, material in zip(self._orders, materials, strict=True):
                try:
                    made.append(await self._make_one(order, material, models, drafter))
                except BudgetSpent:
                    break
                progress.on_result(made[-1])
        made.usage, made.not_made = models.usage, len(self._orders) - len(made)
        return made

    def forecast(self, drafter: str | None) -> DryRun:
        """What `make` would spend. The built-in reader stands in for a model that reads."""
        forecaster, count = Forecaster(self._settings), 0
        for order in self._orders:
            material = self._material(order)
            old, task = _placed(self._store, make_task(material, self._borrowed(material)), order)
            if not (old and _why_kept(self._store, old, task, order)):
                forecast_task(forecaster, task, drafter)
                count += 1
        return forecaster.result(count)

    async def _make_one(
        self, order: Order, material: Material, models: Models, drafter: str | None
    ) -> MadeTask:
        store, words = self._store, await Words.open(models, self._settings.models.reader)
        borrowed = self._borrowed(material)
        task = await words.settled(partial(make_task, material, borrowed))
        if words.budget_spent:
            raise BudgetSpent
        check = partial(check_with_judge, meter=Meter(), reader=words.model)
        old, task = _placed(store, task, order)
        if old and (why := _why_kept(store, old, task, order)):
            text, advice = f"it was not made again, as {why}", "Ask to replace it if you mean to."
            note = Note(text=text, advice=advice, code="task_kept")
            return _result(order, "kept", old, await check(old, None), [note])
        judge, judge_name = None, self._settings.models.judge
        # Models are opened only where they are needed, since that is a call too.
        if judge_name and (drafter or any(each.check is None for each in task.criteria)):
            judge = await models.open(judge_name, cache=True)
        if drafter and (task.person.turns or task.history):
            model = await models.open(drafter, cache=True)
            self._stage = f"{drafter} is drafting it"
            finding = material.finding
            mode = store.modes.find(finding.mode) if finding else None
            complaint = Complaint.of(finding, mode, material.expected)
            try:
                if not task.right_run:
                    task = await self._corrected(task, material, model, complaint, words)
                graded = partial(check, model=judge, compare=False)
                task = await with_meaning(task, model, complaint, graded, judged=bool(judge))
            except ModelFailure as failure:
                why = f"the model could not draft it: {shorten(str(failure), 600)}"
                task = task.model_copy(update={"draft": why})
        if order.anonymise:
            task = anonymised(store, task)
        self._stage = "Checking it"
        soundness = await check(task, judge)
        store.tasks.replace([(old, task)], made=True)
        origin = notes_on_material(material, len(borrowed), finding_named=order.finding is not None)
        notes = [*origin, *words.notes, *notes_on_grading(material, task)]
        return _result(order, "replaced" if old else "made", task, soundness, notes)

    async def _corrected(
        self, task: Task, material: Material, model: Model, complaint: Complaint, words: Words
    ) -> Task:
        """`task` made again, from the correction that a model writes."""
        step, steps = await write_correction(task, model, complaint)
        by = author(model)
        kept: dict[str, object] = {"slug": task.slug, "split": task.split}
        if material.finding:
            finding = self._store.findings.correct(
                material.finding.id, steps, by, complaint.expected
            )
        else:  # The step is only the model's choice, so it is not stored as a finding.
            about = {"conversation": material.conversation.id, "step": step, "reason": task.title}
            drafted = {"id": 0, "mode": OTHER, "by": by, "correction": steps, "correction_by": by}
            finding = Finding.model_validate(about | drafted)
            kept |= {"title": task.title, "source": task.source, "failure_mode": None}
        material = replace(material, finding=finding)
        made = await words.settled(partial(make_task, material, self._borrowed(material)))
        if words.budget_spent:
            raise BudgetSpent
        return made.model_copy(update=kept)

    def scene(
        self, order: Order, correction: Sequence[Step] = (), finding: Finding | None = None
    ) -> Task:
        """Where a finding's correction is played: its task, ungraded, with production's run.

        A `finding` that is not stored yet takes the place of the order's.
        """
        material = self._material(order, finding)
        assert material.finding
        finding = material.finding.model_copy(update={"correction": list(correction)})
        material = replace(material, finding=finding)
        task = ungraded_task(material)
        production = Reference(
            label="production", expect="fail", steps=[*material.production.steps]
        )
        recording = [*task.recording, *self._borrowed(material)]
        return task.model_copy(update={"recording": recording, "references": [production]})

    def _borrowed(self, material: Material) -> list[Recorded]:
        started = material.conversation.started
        return self._library.lend(ungraded_task(material), started, self._days)

    @cached_property
    def _library(self) -> Library:
        conversations = self._store.conversations
        times = [conversations.get(order.conversation).started for order in self._orders]
        window = list(filter(None, times)) if all(times) else []
        lenders = conversations.around(window, self._days, _MOST_LENDERS) if self._days else ()
        return Library(lenders, self._catalogue)


def _placed(store: Store, task: Task, order: Order) -> tuple[Task | None, Task]:
    """The stored task that is in its place; and `task`, in its conversation's split."""
    assert task.source
    old = order.instead_of
    slug = old.slug if old else order.slug or task.slug
    for number in count(2):
        if order.instead_of or (old := store.tasks.find(slug)) is None:
            break
        if _is_of_the_same(old, task) and not order.another:
            break
        if order.slug and old.source and old.source.conversation == order.conversation:
            break
        if order.slug:
            raise MulliganError(
                f'another task is named "{slug}".', advice="Choose another.", code="slug_taken"
            )
        slug = f"{task.slug}-{number}"
    siblings = [t for t in store.tasks.of_conversation(task.source.conversation) if t.slug != slug]
    split = siblings[0].split if siblings else order.split or (old or task).split
    if order.split not in (None, split):
        raise BadOption(
            f'this conversation already has the task "{siblings[0].slug}" in the split {split}.',
            where="split",
            advice="All tasks from one conversation share a split. Leave it out.",
        )
    try:
        return old, Task.model_validate(dict(task) | {"slug": slug, "split": split})
    except ValidationError as error:
        raise BadOption(problems(error)[0].removeprefix("slug: "), where="slug") from None


def _is_of_the_same(old: Task, new: Task) -> bool:
    """What was wrong with the step may since have been amended."""
    one, other = (each.source and each.source.model_dump(exclude={"wrong"}) for each in (old, new))
    return one == other


def _why_kept(store: Store, old: Task, new: Task, order: Order) -> str:
    """What of a person's would be lost with `old`, unless they asked for that."""
    if order.replace or order.instead_of or old.version() == new.version():
        return ""
    if old.retired:
        return "it is retired"
    if (made := store.tasks.history(old.slug).made) != old.version():
        return "it has been edited" if made else "it may have been edited"
    return "it says what should have happened" if old.expected and not new.expected else ""


def _result(
    order: Order, outcome: _Outcome, task: Task, soundness: Soundness, notes: list[Note]
) -> MadeTask:
    return MadeTask(
        slug=task.slug,
        conversation=order.conversation,
        outcome=outcome,
        split=task.split,
        draft=task.draft or None,
        notes=notes,
        task=task,
        soundness=soundness,
        strength=soundness.strength,
        weakness=soundness.weakness,
        controls=soundness.controls,
        **soundness.model_dump(include={"sound", "problems", "warnings"}),
    )
