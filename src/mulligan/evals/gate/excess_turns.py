"""The gate's limit on excess turns. See docs/guides/gate.md."""

from collections.abc import Mapping
from dataclasses import replace
from math import isfinite
from statistics import fmean

from mulligan.core.conversation.effort import Mean
from mulligan.core.data import Data
from mulligan.core.errors import BadOption
from mulligan.core.progress import Note
from mulligan.core.run import Run
from mulligan.core.wording import counted, listed, some

_ROUNDING = 0.001
"""A baseline's file has its means to three places."""


class ExcessTurns(Data):
    """One agent against the limit."""

    agent: str
    limit: float
    mean: Mean | None
    by_task: dict[str, float]
    """Each measured task's excess, the largest first."""
    over_baseline: int
    over_reference: int
    """Of those tasks, how many were measured against each."""
    unknown: list[str]
    """Tasks that passed, but with no count of turns on one side."""
    exit_code: int

    def details(self) -> list[Note]:
        """What the decision rests on, a line each."""
        notes = []
        if self.mean:
            bases = (self.over_baseline, "the baseline"), (self.over_reference, "the reference")
            over = listed(f"{basis} on {counted(tasks, 'task')}" for tasks, basis in bases if tasks)
            text = f"Excess turns a task: {self.mean}, over {over}. The limit is {self.limit:g}."
            notes.append(Note(text=text))
        elif not self.unknown:
            notes.append(Note(text="Excess turns are unknown: no trial passed."))
        if self.exit_code == 1:
            above = [f"{slug} ({n:+g})" for slug, n in self.by_task.items() if n > self.limit]
            notes.append(Note(text=f"Above the limit: {some(above)}."))
        if self.unknown:
            text = (
                f"Excess turns are unknown for {some(self.unknown)}. "
                "Give each a passing reference, or accept a new baseline."
            )
            advice = "A run saved with no counts of turns needs regrading."
            notes.append(Note(text=text, advice=advice, code="turns_unknown"))
        return notes


def with_limit(run: Run, limit: float | None) -> Run:
    """`run` held to `limit`; with none, to the one that it was run with."""
    if limit is None:
        return run
    return replace(run, plan=run.plan.model_copy(update={"max_excess_turns": checked(limit)}))


def checked(limit: float | None) -> float | None:
    if limit is not None and not (isfinite(limit) and limit >= 0):
        raise BadOption(
            f"{limit} is no limit on excess turns.",
            where="max_excess_turns",
            advice="Give a number from 0 up, such as 0.5.",
        )
    return limit


def mean_turns(run: Run, agent: str) -> dict[str, float | None]:
    """By task, over its passing trials; `None` where they were saved without their count."""
    means = {}
    for (slug, name), trials in run.by_task().items():
        turns = [each.turns for each in trials if each.status == "pass" and not each.rerun]
        if name == agent and turns:
            known = [count for count in turns if count is not None]
            means[slug] = fmean(known) if known == turns else None
    return means


def excess_turns(run: Run, agent: str, accepted: Mapping[str, float]) -> ExcessTurns | None:
    """Over the turns `accepted` in a baseline, else over the task's own passing reference.

    The run's own shortest trial never serves: an agent that always dawdles would have no excess.
    """
    if (limit := run.plan.max_excess_turns) is None:
        return None
    references = {task.slug: task.reference_turns for task in run.plan.tasks} | dict(accepted)
    passed, excess = mean_turns(run, agent), {}
    for slug, turns in passed.items():
        if turns is not None and (reference := references[slug]) is not None:
            excess[slug] = round(turns - reference, 3)
    mean = Mean.of(list(excess.values())) if excess else None
    unknown = [slug for slug in passed if slug not in excess]
    over = mean is not None and mean.value > limit + _ROUNDING
    return ExcessTurns(
        agent=agent,
        limit=limit,
        mean=mean,
        by_task=dict(sorted(excess.items(), key=lambda item: -item[1])),
        over_baseline=len(excess.keys() & accepted.keys()),
        over_reference=len(excess.keys() - accepted.keys()),
        unknown=unknown,
        exit_code=1 if over else 3 if unknown or not mean else 0,
    )


def over_references(run: Run) -> list[ExcessTurns]:
    """Each agent of a run that has a limit and no baseline."""
    return [found for agent in run.plan.agents if (found := excess_turns(run, agent, {}))]
