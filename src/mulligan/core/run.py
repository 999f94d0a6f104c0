"""What a run set out to do, and the trials that it has so far."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from mulligan.core.conversation.effort import reference_effort
from mulligan.core.data import Data, optional
from mulligan.core.errors import MulliganError, suggest
from mulligan.core.findings import name_key, tidy_name
from mulligan.core.task import Split, Task
from mulligan.core.trial import Status, Trial

TrialsBy = Literal["user", "default", "gate"]


class Hashed(Data):
    """Something that is about one version of a task."""

    hash: str
    aliases: list[str] = optional([])
    """The task's other hashes, which outlast a change of wording."""

    @property
    def hashes(self) -> set[str]:
        return {self.hash, *self.aliases}

    def same_task(self, other: "Hashed") -> bool:
        return not self.hashes.isdisjoint(other.hashes)


class TaskStamp(Hashed):
    """A task without its content."""

    slug: str
    split: Split = "train"
    failure_mode: str | None = optional(None)
    reference_turns: int | None = optional(None)
    """The person-facing turns of its shortest passing reference."""
    strength: Literal["strong", "weak", "unsound"] | None = optional(None)
    """Unknown where only a judge could tell, and in the runs of releases before 0.3."""
    reads_words: bool = optional(False)
    """Its grade, or its gold action, hangs on the reader of words."""

    @classmethod
    def of(cls, task: Task) -> "TaskStamp":
        reference, (hash, *aliases) = reference_effort(task), task.hashes()
        return cls(
            slug=task.slug,
            hash=hash,
            aliases=aliases,
            split=task.split,
            failure_mode=task.failure_mode,
            reference_turns=reference.turns if reference else None,
        )


class Strengths(Data):
    """Which of a run's tasks a bad agent may pass. It changes no verdict."""

    strong: int
    weak: list[str]
    unsound: list[str]
    unknown: int

    @classmethod
    def of(cls, tasks: Sequence[TaskStamp]) -> "Strengths":
        return cls(
            strong=sum(task.strength == "strong" for task in tasks),
            weak=[task.slug for task in tasks if task.strength == "weak"],
            unsound=[task.slug for task in tasks if task.strength == "unsound"],
            unknown=sum(task.strength is None for task in tasks),
        )


class Plan(Data):
    """A run's `run.json`."""

    format: Literal["mulligan.run/v1"] = "mulligan.run/v1"
    started: datetime
    benchmark: str
    tasks: list[TaskStamp]
    unselected: list[str] = optional([])
    """Tasks of the benchmark that were not chosen."""
    retired: list[str] = optional([])
    agents: dict[str, str]
    """Each agent's name, with a hash that changes when the agent does."""
    trials: int
    """Planned for each task and agent."""
    trials_by: TrialsBy = optional("user")
    """Who chose that number. The gate plans the least, and adds reruns where it is in doubt."""
    judge: str | None = None
    person: str | None = None
    reader: str | None = optional(None)
    """What read its words, with its version. Releases before 0.3 did not record it."""
    live: list[str] = optional([])
    guard: dict[str, str] = optional({})
    """The rules that stopped calls, each with a hash of it. There are none if the guard was off."""
    fail_masked: bool = optional(False)
    max_excess_turns: float | None = optional(None)
    max_steps: int
    max_seconds: float

    @property
    def modes(self) -> set[str]:
        return {task.failure_mode for task in self.tasks if task.failure_mode}


@dataclass(frozen=True)
class Run:
    plan: Plan
    trials: list[Trial]
    """Those that ended. A run that was stopped has fewer than it planned."""
    warnings: tuple[str, ...] = ()
    """What went wrong in reading it. Its summary passes them on."""

    def with_modes(self, current: Mapping[str, str]) -> "Run":
        """With the failure modes' `current` names, and one spelling of each."""
        spellings: dict[str, str] = {}

        def renamed(task: TaskStamp) -> TaskStamp:
            if not task.failure_mode:
                return task
            name = tidy_name(current.get(task.failure_mode, task.failure_mode))
            name = spellings.setdefault(name_key(name), name)
            return task.model_copy(update={"failure_mode": name})

        tasks = [renamed(task) for task in self.plan.tasks]
        return replace(self, plan=self.plan.model_copy(update={"tasks": tasks}))

    def only(self, agent: str | None) -> "Run":
        if agent is None:
            return self
        if agent not in self.plan.agents:
            advice = suggest(agent, self.plan.agents)
            raise MulliganError(
                f'the run has no agent "{agent}".', advice=advice, code="no_such_agent"
            )
        plan = self.plan.model_copy(update={"agents": {agent: self.plan.agents[agent]}})
        return replace(self, plan=plan, trials=[t for t in self.trials if t.agent == agent])

    def tally(self, *, reruns: bool) -> dict[tuple[str, str], Counter[Status]]:
        """How trials ended, by task and agent."""
        counts: dict[tuple[str, str], Counter[Status]] = defaultdict(Counter)
        for trial in self.trials:
            if reruns or not trial.rerun:
                counts[trial.task, trial.agent][trial.status] += 1
        return counts

    def by_task(self) -> dict[tuple[str, str], list[Trial]]:
        """The trials of each task and agent; none, for any other key."""
        trials = defaultdict(list)
        for trial in self.trials:
            trials[trial.task, trial.agent].append(trial)
        return trials
