"""Imported conversations that have outcomes, seen as a run: tasks by models."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from mulligan.core.conversation import PASSING_REWARD, Conversation, Outcome
from mulligan.evals.results.summary import UNKNOWN_MODEL, Summary, summarise_conversations
from mulligan.report.grid import Cell, GridRow, TrialMark
from mulligan.store import Store
from mulligan.store.search.queries import Query
from mulligan.web.rendering import url
from mulligan.web.site import Site
from mulligan.workspace.background import PATIENCE, SMALL, Background, Kept

_MOST_MARKS = 60


class _Result(NamedTuple):
    id: str
    model: str | None
    task: str | None
    trial: int | None
    reward: float | None


@dataclass(frozen=True)
class ImportedRun:
    summary: Summary
    results: dict[str, list[_Result]]
    """By task, in order."""

    def tasks(self, *, troubled: bool) -> list[str]:
        """All of them, or those with a failure."""
        return [
            task
            for task, results in self.results.items()
            if not troubled or not all(map(_passed, results))
        ]

    def row(self, task: str) -> GridRow:
        by_model = defaultdict(list)
        for result in sorted(self.results[task], key=lambda result: result.trial or 0):
            by_model[result.model or UNKNOWN_MODEL].append(result)
        return GridRow(task, [_cell(by_model[agent.agent]) for agent in self.summary.agents])


def imported_run(site: Site) -> Kept[ImportedRun]:
    """At once for a small workspace; a large one is counted in the background."""
    store = site.store
    queries = (Query(outcome="passed"), Query(outcome="failed"), Query(outcome="unknown"))
    stamp = [store.search.find(query, limit=0).total for query in queries]
    patience = PATIENCE if sum(stamp) <= SMALL else 0
    return site.memory(Background[ImportedRun]).get(stamp, partial(_imported, store), patience)


def _imported(store: Store) -> ImportedRun:
    results = [
        _Result(c.id, c.model, c.task, c.trial, c.reward) for c in store.conversations.listed()
    ]
    summary = summarise_conversations(
        Conversation(
            id=id, steps=[], model=model, outcome=Outcome(task=task, trial=trial, reward=reward)
        )
        for id, model, task, trial, reward in results
    )
    by_task = defaultdict(list)
    for result in results:
        if result.reward is not None:
            by_task[result.task or result.id].append(result)
    return ImportedRun(summary, {task: by_task[task] for task in sorted(by_task, key=_naturally)})


def _naturally(name: str) -> str:
    """So that task 2 comes before task 10."""
    return re.sub(r"[0-9]+", lambda digits: digits.group().zfill(20), name)


def _passed(result: _Result) -> bool:
    return result.reward is not None and result.reward >= PASSING_REWARD


def _cell(results: list[_Result]) -> Cell:
    marks = [
        TrialMark(
            "pass" if _passed(result) else "fail",
            "Conversation" if result.trial is None else f"Trial {result.trial}",
            url("/conversation", id=result.id),
        )
        for result in results[:_MOST_MARKS]
    ]
    return Cell(marks, len(results) - len(marks))
