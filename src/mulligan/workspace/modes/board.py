"""Failure modes with their figures: counted now for a command, or as last counted for a page."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from mulligan.annotate.rates import ModeRates, rates
from mulligan.annotate.thresholds import saved_thresholds
from mulligan.core.findings import OTHER, FailureMode, Shipment
from mulligan.core.task import Task
from mulligan.privacy.secrets import masked_task
from mulligan.store.bookmarks import SCORES_IMPORTED
from mulligan.store.modes.queries import CountedMode
from mulligan.store.modes.rows import ModeNames
from mulligan.workspace.background import PATIENCE, SMALL, Background, Kept
from mulligan.workspace.home import Home
from mulligan.workspace.modes.production import FieldSurvey, Production, SinceFix, survey
from mulligan.workspace.modes.standing import Cover, Showing, Stage, Standing, showings, standing
from mulligan.workspace.modes.trend import Calendar, Trend, Unit

if TYPE_CHECKING:
    from mulligan.evals.results.summary import Summary
    from mulligan.workspace.evals.shelf import ShelvedRun

# Seconds to wait for tasks and runs, which can be few even where conversations are many.
_GLANCE = 0.04


class ShownMode(FailureMode):
    findings: int
    """Its mistakes: however many findings mark a step, it counts once."""
    conversations: int
    standing: Stage | None
    """`None` only on a board that is still being counted."""
    standing_reason: str = ""
    standing_run: str | None = None
    """The run that shows it."""
    standing_conversations: list[str] = []
    """The latest of those that show it to be back."""

    @classmethod
    def of(cls, each: CountedMode, stands: Standing | None) -> "ShownMode":
        return cls(
            **dict(each.mode),
            findings=each.findings,
            conversations=each.conversations,
            standing=stands.stage if stands else None,
            standing_reason=stands.reason if stands else "",
            standing_run=stands.run if stands else None,
            standing_conversations=list(stands.conversations) if stands else [],
        )


class ListedMode(ModeRates, ShownMode):
    pass


class ModeRow(ListedMode):
    trend: Trend | None
    tasks: list[Cover] | None
    """Like the trend, `None` until it has been counted."""
    shipped: Shipment | None
    since_fix: SinceFix | None

    @property
    def awaits_decision(self) -> bool:
        seen = self.conversations or (self.rate and self.rate.value)
        return bool(seen) and self.is_raised and not self.decision and not self.is_other

    @property
    def is_other(self) -> bool:
        return self.name == OTHER


@dataclass(frozen=True)
class LatestRun:
    name: str
    started: datetime
    summary: "Summary"


@dataclass(frozen=True)
class Board:
    conversations: int
    rows: list[ModeRow]
    """The commonest first."""
    calendar: Calendar | None
    has_runs: bool
    latest_run: LatestRun | None
    counting: bool
    problems: list[str]

    @property
    def by_category(self) -> dict[str, list[ModeRow]]:
        """Modes in use: the category of the commonest first, and those that have none last."""
        groups: dict[str, list[ModeRow]] = {}
        for row in sorted(self.rows, key=lambda row: not row.category):
            if not row.retired:
                groups.setdefault(row.category, []).append(row)
        return groups


class Trials:
    """Only these modes' tasks are hashed, and only the runs that played them are read."""

    def __init__(self, home: Home, modes: Sequence[CountedMode]) -> None:
        store = home.store
        names, raised = store.modes.names(), {each.id for each in modes if each.mode.is_raised}
        covers = _covers(home, (t for t in store.tasks if names.id(t.failure_mode or "") in raised))
        hashes = {hash for each in covers if not each.unused for hash in (each.hash, *each.aliases)}
        self._showings = [
            showing
            for run in (_shelved(home, [home.path / "runs", Path()]) if hashes else ())
            if any(task.hashes & hashes for task in run.plan.tasks)
            for showing in showings(run.name, run.run())
        ]
        self._modes, self._tasks = modes, _by_mode(covers, names)
        self.played = {id for id in raised if self._tasks[id] and self._showings}
        """The modes that a run may have passed."""

    def shown(self, production: Mapping[int, Production]) -> list[ShownMode]:
        def stands(each: CountedMode) -> Standing:
            seen = production.get(each.id, Production())
            return standing(each.mode, self._tasks[each.id], self._showings, seen)

        return [ShownMode.of(each, stands(each)) for each in self._modes]


def shown_now(home: Home, modes: Sequence[CountedMode]) -> list[ShownMode]:
    trials = Trials(home, modes)
    watched = trials.played | home.store.modes.shipments().keys()
    some = [each for each in modes if each.id in watched]
    return trials.shown(survey(home.store, some).modes if some else {})


@dataclass(frozen=True)
class _Runs:
    showings: Mapping[object, list[Showing]]
    """By each run's stamp."""
    latest: LatestRun | None


class Counts:
    """The slow figures of a board, each made in the background and kept."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._tasks = Background[list[Cover]](home)
        self._runs = Background[_Runs](home)
        self._calendar = Background[Calendar](home)
        self._survey = Background[FieldSurvey](home)
        self._rates = Background[tuple[set[int], dict[int, ModeRates]]](home)

    def board(self, run_roots: Sequence[Path]) -> Board:
        store = self._home.store
        modes, names, sizes = store.modes.counted(), store.modes.names(), store.modes.sizes()
        shelved = {_stamp(run): run for run in _shelved(self._home, run_roots)}
        rows = sizes.conversations + sizes.scores + sum(each.findings for each in modes)
        patience, glance = (PATIENCE, PATIENCE) if rows <= SMALL else (0, _GLANCE)

        judge = self._home.settings.models.judge
        stamp = (sizes.tasks, sizes.task_bytes, store.tasks.anonymised_forms(), judge)
        tasks = self._tasks.get(stamp, lambda: _covers(self._home, store.tasks), glance)
        runs = self._runs.get(list(shelved), partial(self._read, shelved), glance)
        marks = (sizes, {each.id: (each.findings, each.conversations) for each in modes})
        history = self._calendar.get(marks, lambda: Calendar.of(store.modes.days()), patience)
        calendar, fixes = history.value, store.modes.shipments()
        scoring = saved_thresholds(store), store.bookmarks.get(SCORES_IMPORTED)
        watched: Kept[FieldSurvey] = Kept()
        if fixes or (shelved and sizes.tasks):
            known_by = (marks, scoring, fixes, {each.id: each.mode for each in modes})
            watched = self._survey.get(known_by, lambda: survey(store, modes), patience)
        estimates: Kept[tuple[set[int], dict[int, ModeRates]]] = Kept()
        if calendar or history.problem:
            unit = calendar.unit if calendar else None
            basis = (marks, scoring, unit, {each.id: each.mode for each in modes})
            estimates = self._rates.get(basis, partial(self._estimate, unit), patience)
        measured, known = estimates.value or (set(), {})
        if not measured <= names.present.keys():  # A merge has changed what they measure.
            known = {}
        covers = _by_mode(tasks.value or [], names)
        shown = [s for some in runs.value.showings.values() for s in some] if runs.value else []

        def row(each: CountedMode) -> ModeRow:
            own, stands = known.get(each.id, ModeRates()), None
            theirs = None if tasks.value is None else covers[each.id]
            seen = watched.value.modes.get(each.id) if watched.value else None
            runs_known = theirs == [] or (theirs and runs.value)
            needs_production = each.id in fixes or (theirs and shelved)
            if not each.mode.is_raised or (runs_known and (seen or not needs_production)):
                stands = standing(each.mode, theirs or [], shown, seen or Production())
            trend = calendar.trend(each.id, own) if calendar else None
            fix, around = fixes.get(each.id), seen.since_fix if seen else None
            return ModeRow(
                **dict(ShownMode.of(each, stands)),
                **dict(own),
                trend=trend,
                tasks=theirs,
                shipped=fix,
                since_fix=around if around and around.shipped == fix else None,
            )

        def commonness(row: ModeRow) -> float:
            return row.rate.value * sizes.conversations if row.rate else row.conversations

        parts = (tasks, runs, history, watched, estimates)
        return Board(
            sizes.conversations,
            sorted(map(row, modes), key=commonness, reverse=True),
            calendar,
            bool(shelved),
            runs.value.latest if runs.value else None,
            any(part.counting for part in parts),
            [part.problem for part in parts if part.problem],
        )

    def _estimate(self, unit: Unit | None) -> tuple[set[int], dict[int, ModeRates]]:
        """The modes that there were, and their rates."""
        store = self._home.store
        return set(store.modes.names().present), rates(store, by=unit)

    def _read(self, shelved: Mapping[object, "ShelvedRun"]) -> _Runs:
        earlier = self._runs.kept.value
        unchanged = earlier.showings if earlier else {}
        shown = {
            stamp: unchanged.get(stamp) or showings(run.name, run.run())
            for stamp, run in shelved.items()
            if not self._home.closing
        }
        newest = next(iter(shelved.values()), None)
        latest = LatestRun(newest.name, newest.plan.started, newest.summary()) if newest else None
        return _Runs(shown, latest)


def _covers(home: Home, tasks: Iterable[Task]) -> list[Cover]:
    judged, forms = bool(home.settings.models.judge), home.store.tasks.anonymised_forms()

    def as_exported(task: Task) -> Cover:
        cover, sent = Cover.of(masked_task(task), judged=judged), forms.get(task.slug, {})
        identity = task.identity() if sent else None
        anonymised = (hash for hash, of in sent.items() if of == identity)
        return replace(cover, aliases=[*anonymised, *cover.aliases])

    return list(map(as_exported, tasks))


def _by_mode(tasks: Iterable[Cover], names: ModeNames) -> dict[int | None, list[Cover]]:
    by_mode = defaultdict(list)
    for task in tasks:
        by_mode[names.id(task.failure_mode)].append(task)
    return by_mode


def _shelved(home: Home, roots: Sequence[Path]) -> list["ShelvedRun"]:
    from mulligan.workspace.evals.shelf import RunShelf

    return RunShelf(roots, home).listed()


def _stamp(run: "ShelvedRun") -> object:
    """A trial is saved by a rename, which touches its folder."""
    touched = None
    with suppress(OSError):
        touched = (run.folder.path / "trials").stat().st_mtime_ns
    return run.name, run.plan.started, touched
