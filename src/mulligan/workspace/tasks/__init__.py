"""`workspace.tasks`: making tasks, showing them, and exchanging them with a benchmark file."""

import builtins
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mulligan.core.conversation import Conversation
from mulligan.core.data import Data
from mulligan.core.errors import BadOption, ChangedMeanwhile, MulliganError
from mulligan.core.findings import Finding
from mulligan.core.jsontext import digest
from mulligan.core.progress import Progress
from mulligan.core.task import Split, Task
from mulligan.evals.soundness.check import Soundness
from mulligan.evals.soundness.strength import Strength
from mulligan.models.forecast import DryRun, ModelForecast
from mulligan.models.words import reading
from mulligan.tasks.exchange import Export, ExportedTasks, ImportedTasks, import_benchmark
from mulligan.tasks.make.candidates import pick
from mulligan.tasks.make.maker import MadeTask as MadeTask
from mulligan.tasks.make.maker import MadeTasks, Maker
from mulligan.tasks.make.orders import Order, chosen_finding
from mulligan.tasks.variants.derivation import WITHHOLDABLE, Varied, vary_stored
from mulligan.workspace.home import finish
from mulligan.workspace.parameters import Amount, Count
from mulligan.workspace.tasks.checks import CheckedState, RememberedChecks, checked_state
from mulligan.workspace.tasks.upkeep import Upkeep


class ListedTask(Data):
    slug: str
    split: Split
    origin: str
    title: str
    failure_mode: str | None
    draft: str | None
    conversation: str | None
    criteria: int
    stale: str | None
    retired: str | None
    state: CheckedState
    strength: Strength | None

    @classmethod
    def of(cls, task: Task, check: Soundness | None) -> "ListedTask":
        return cls(
            **task.model_dump(include={"slug", "split", "origin"}),
            draft=task.draft or None,
            stale=task.stale or None,
            retired=task.retired or None,
            title=task.title,
            failure_mode=task.failure_mode,
            conversation=task.made_from,
            criteria=len(task.criteria),
            state=checked_state(task, check),
            strength=check.strength if check else None,
        )


@dataclass(frozen=True)
class Subject:
    """What a task would be made of."""

    conversation: Conversation
    finding: Finding | None
    earlier: list[Task]
    """The tasks that were already made of it."""

    @property
    def version(self) -> str:
        return digest([task.version() for task in self.earlier])


class Tasks(Upkeep, RememberedChecks):
    def make(
        self,
        *conversations: str,
        finding: int | None = None,
        like: str | None = None,
        expected: str = "",
        slug: str | None = None,
        split: Split | None = None,
        mode: str | None = None,
        limit: Count = 5,
        from_step: int | None = None,
        borrow_days: Amount = 1,
        model: str | None = None,
        anonymise: bool = False,
        replace: bool = False,
        budget: Amount | None = None,
        dry_run: bool = False,
        progress: Progress | None = None,
    ) -> MadeTasks | DryRun:
        """Make and check a task of each conversation. Only `replace` discards people's edits.

        A `dry_run` says what that would spend, and calls and stores nothing.
        """
        chosen = self._chosen(conversations, finding, mode, limit)
        if len(chosen) > 1 and (slug or finding is not None):
            raise BadOption(
                "it goes with one conversation only.", where="slug" if slug else "finding"
            )
        orders = []
        for id, its in chosen:
            # What the agent should have done instead does not apply where it did well.
            instead = expected if its or not mode else ""
            orders.append(Order(id, its, like, instead, slug, split, from_step, anonymise, replace))
        if dry_run:
            settings = self._home.settings
            maker = Maker(self._home.store, settings, orders, borrow_days)
            return maker.forecast(model or settings.models.drafter)
        return self._make(orders, progress, borrow_days, model, budget)

    def subject(self, conversation: str = "", finding: int | None = None) -> Subject:
        """What `make` would make a task of, for a person to look at first."""
        store = self._home.store
        [(id, _)] = self._chosen([conversation] if conversation else [], finding)
        read = store.conversations.get(id)
        chosen = chosen_finding(store, Order(id, finding), read)
        # Confirming a finding adds a person's, and both stand for one mistake.
        alike = (
            [each.id for each in store.findings.mistake(chosen.id).findings] if chosen else [None]
        )
        earlier = [
            task
            for task in store.tasks.of_conversation(id)
            if task.source and task.source.finding in alike and not task.variant
        ]
        return Subject(read, chosen, earlier)

    def make_another(
        self,
        subject: Subject,
        seen: str,
        *,
        replace: str = "",
        like: str | None = None,
        expected: str = "",
        anonymise: bool = False,
        budget: Amount | None = None,
        progress: Progress | None = None,
    ) -> MadeTask:
        """Make a task beside those `seen` as the subject's `version`, or in place of one."""
        if subject.earlier and seen != subject.version:
            raise ChangedMeanwhile(
                "a task of this was made or edited meanwhile. Nothing was stored: look at it, "
                "then choose again."
            )
        order = Order(
            subject.conversation.id,
            subject.finding.id if subject.finding else None,
            like,
            expected,
            anonymise=anonymise,
            another=True,
            instead_of=next((task for task in subject.earlier if task.slug == replace), None),
        )
        if made := self._make([order], progress, budget=budget):
            return made[0]
        raise MulliganError(
            "the budget was spent before the task was made. Make it again with a larger one: "
            "nothing is paid for twice.",
            code="budget_spent",
        )

    def forecast_another(
        self, subject: Subject, *, like: str | None = None, expected: str = ""
    ) -> builtins.list[ModelForecast]:
        """What `make_another` would spend."""
        settings, finding = self._home.settings, subject.finding.id if subject.finding else None
        order = Order(subject.conversation.id, finding, like, expected, another=True)
        return Maker(self._home.store, settings, [order]).forecast(settings.models.drafter).models

    def vary(
        self,
        *slugs: str,
        withhold: Literal["tool", "fact"] | None = None,
        replace: bool = False,
        budget: Amount | None = None,
    ) -> builtins.list[Varied]:
        """Derive variants of these tasks, or of all. Only `replace` discards people's edits."""
        ways = [withhold] if withhold else WITHHOLDABLE

        async def work() -> list[Varied]:
            async with reading(self._home.settings, None, budget, strict=True) as words:
                return await vary_stored(self._home.store, slugs, ways, words, replace=replace)

        return finish(work())

    def list(self) -> builtins.list[ListedTask]:
        """The tasks, oldest first."""
        return [
            ListedTask.of(task, self.soundness(task) if task.runs else None)
            for task in self._home.store.tasks
        ]

    def show(self, slug: str) -> Task:
        """One task, as it stands in a benchmark."""
        return self._home.store.tasks.get(slug)

    def export(
        self,
        file: str | Path,
        *,
        split: Split | None = None,
        drafts: bool = False,
        anonymise: bool = False,
        replace: bool = False,
    ) -> ExportedTasks:
        """Write a benchmark. Only `replace` discards tasks and edits that are in the file alone."""
        export = Export(
            self._home.store, split, self._known_or_quick, drafts=drafts, anonymise=anonymise
        )
        return export.write(Path(file), self._home.path, replace=replace)

    def export_text(self, *, split: Split | None = None, anonymise: bool = False) -> str:
        """What `export` writes to a new file."""
        return Export(self._home.store, split, self._known_or_quick, anonymise=anonymise).text()

    def import_file(self, file: str | Path, *, replace: bool = False) -> ImportedTasks:
        """Store a benchmark's tasks, all or none. Only `replace` discards edits made here."""
        store = self._home.made_store() if Path(file).exists() else self._home.store
        return import_benchmark(store, Path(file), self._home.path, replace=replace)

    def _chosen(
        self, names: Sequence[str], finding: int | None, mode: str | None = None, limit: int = 0
    ) -> Sequence[tuple[str, int | None]]:
        """Conversation ids, each with the finding to use."""
        store = self._home.store
        if mode is not None:
            if names or finding is not None:
                raise BadOption("it picks its own conversations and findings.", where="mode")
            return pick(store, mode, limit)
        if not names and finding is None:
            raise MulliganError(
                "a task is made from a conversation.",
                advice="Choose one, or a finding in it.",
                code="nothing_to_make",
            )
        names = names or [store.findings.get(finding or 0).conversation]
        return [*dict.fromkeys((store.conversations.get(name).id, finding) for name in names)]

    def _make(
        self,
        orders: Sequence[Order],
        progress: Progress | None,
        borrow_days: float = 1,
        model: str | None = None,
        budget: Amount | None = None,
    ) -> MadeTasks:
        settings = self._home.settings
        maker = Maker(self._home.store, settings, orders, borrow_days)
        made = finish(maker.make(model or settings.models.drafter, budget, progress or Progress()))
        for each in made:
            if each.outcome != "kept":
                self._remember(each)
        return made
