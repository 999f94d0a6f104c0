"""The runs of one search: each saved, none played twice, and all under one budget."""

from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from mulligan.core.jsontext import digest
from mulligan.core.progress import Note, Progress
from mulligan.core.run import Run
from mulligan.core.usage import Purse, Usage
from mulligan.evals.run.job import RunRequest, run_job
from mulligan.models.errors import BudgetSpent
from mulligan.settings import Settings

Finish = Callable[[Coroutine[Any, Any, Any]], Any]
"""Runs a coroutine to its end. gepa calls its adapter without an event loop."""


@dataclass(frozen=True)
class Rehearsal:
    run: Run
    folder: Path | None = None


class Rehearse(Protocol):
    def __call__(
        self, purpose: str, text: str, slugs: Sequence[str], against: Rehearsal | None = None
    ) -> Rehearsal:
        """Trials with these instructions; `against` a baseline, with the gate's reruns."""


class Rehearsals:
    def __init__(
        self,
        request: RunRequest,
        settings: Settings,
        folder: Path,
        purse: Purse,
        progress: Progress,
        finish: Finish,
    ) -> None:
        self._request, self._settings, self._folder = request, settings, folder
        self._purse, self._progress, self._finish = purse, progress, finish
        self._told = {"run_unfinished"}

    def __call__(
        self, purpose: str, text: str, slugs: Sequence[str], against: Rehearsal | None = None
    ) -> Rehearsal:
        own = {
            "tasks": slugs,
            "instructions": text,
            "baseline": against.folder if against else None,
            "out": self._folder / f"{purpose}-{digest(text, sorted(slugs), size=4)}",
            "resume": True,
            "budget": self._purse.left,
        }
        inner, spent = Progress(on_note=self._tell_once), self._purse.usage
        self._progress.status = lambda: replace(
            (now := inner.status()),
            what=f"trials ({purpose})",
            usage=spent + (now.usage or Usage()),
        )
        ended = self._finish(run_job(self._request.model_copy(update=own), self._settings, inner))
        self._purse.usage += inner.status().usage or Usage()
        if ended.budget_spent:
            raise BudgetSpent
        return Rehearsal(Run(ended.plan, ended.trials), ended.folder)

    def _tell_once(self, note: Note) -> None:
        if self._told.isdisjoint((note.code, note.text)):
            self._told.add(note.text)
            self._progress.on_note(note)
