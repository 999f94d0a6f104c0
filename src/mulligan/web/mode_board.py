"""Every failure mode with its figures: the quick ones read now, the slow ones as last counted."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from mulligan.annotate.prevalence import Prevalence
from mulligan.annotate.rates import ModeRates, rates
from mulligan.core.findings import OTHER, FailureMode
from mulligan.evals.results.summary import Summary
from mulligan.store import Store
from mulligan.store.modes.queries import CountedMode
from mulligan.web.mode_trend import Calendar, Trend, Unit
from mulligan.web.site import Site
from mulligan.web.standing import Cover, Showing, Standing, showings, standing
from mulligan.workspace.background import PATIENCE, SMALL, Background, Kept
from mulligan.workspace.run_shelf import RunShelf, ShelvedRun

# Seconds to wait for tasks and runs, which can be few even where conversations are many.
_GLANCE = 0.04


@dataclass(frozen=True)
class ModeRow:
    id: int
    mode: FailureMode
    findings: int
    """A confirmed one counts once."""
    marked: int
    """Conversations."""
    rate: Prevalence | None
    trend: Trend | None
    tasks: list[Cover] | None
    standing: Standing | None
    """Like the two above, `None` until it has been counted."""

    @property
    def awaits_decision(self) -> bool:
        seen = self.marked or (self.rate and self.rate.value)
        return bool(seen) and self.mode.is_raised and not self.mode.decision and not self.is_other

    @property
    def is_other(self) -> bool:
        return self.mode.name == OTHER


@dataclass(frozen=True)
class LatestRun:
    name: str
    started: datetime
    summary: Summary


@dataclass(frozen=True)
class Board:
    conversations: int
    rows: list[ModeRow]
    """The commonest first."""
    annotator: str | None
    calendar: Calendar | None
    has_runs: bool
    latest_run: LatestRun | None
    counting: bool
    problems: list[str]


@dataclass(frozen=True)
class _History:
    calendar: Calendar
    last_marked: Mapping[int, datetime]


@dataclass(frozen=True)
class _Rates:
    annotator: str | None
    modes: Mapping[int, ModeRates]
    ids: frozenset[int]
    """The modes that there were."""


@dataclass(frozen=True)
class _Runs:
    showings: Mapping[object, list[Showing]]
    """By each run's stamp."""
    latest: LatestRun | None


@dataclass
class _Counts:
    tasks: Background[list[Cover]] = field(default_factory=Background)
    runs: Background[_Runs] = field(default_factory=Background)
    history: Background[_History] = field(default_factory=Background)
    rates: Background[_Rates] = field(default_factory=Background)


def board(site: Site) -> Board:
    store, counts = site.store, site.memory(_Counts)
    modes, ids, sizes = store.modes.counted(), store.modes.names(), store.modes.trends.sizes()
    shelved = {_stamp(run): run for run in RunShelf(site.run_roots).listed()}
    rows = sizes.conversations + sizes.scores + sum(each.findings for each in modes)
    patience, glance = (PATIENCE, PATIENCE) if rows <= SMALL else (0, _GLANCE)

    tasks = counts.tasks.get(
        (sizes.tasks, sizes.task_bytes), lambda: [Cover.of(task) for task in store.tasks], glance
    )
    runs = counts.runs.get(list(shelved), partial(_runs, shelved, counts.runs.kept.value), glance)
    marks = (sizes, {each.id: (each.findings, each.conversations) for each in modes})
    history = counts.history.get(marks, partial(_history, store), patience)
    calendar = history.value.calendar if history.value else None
    estimates: Kept[_Rates] = Kept()
    if calendar or history.problem:
        unit = calendar.unit if calendar else None
        stamp = (marks, unit, {each.id: each.mode.is_raised for each in modes})
        estimates = counts.rates.get(stamp, partial(_rates, store, unit), patience)
    known = estimates.value
    if known and not known.ids <= set(ids.present):  # A merge has changed what they measure.
        known = None

    by_mode: dict[int | None, list[Cover]] = {}
    for task in tasks.value or []:
        by_mode.setdefault(ids.id(task.failure_mode), []).append(task)
    shown = [s for some in runs.value.showings.values() for s in some] if runs.value else []

    def row(each: CountedMode) -> ModeRow:
        own = known.modes.get(each.id) if known else None
        covers = None if tasks.value is None else by_mode.get(each.id, [])
        last_marked = history.value.last_marked.get(each.id) if history.value else None
        can_tell = not each.mode.is_raised or covers == [] or (covers and runs.value and calendar)
        return ModeRow(
            each.id,
            each.mode,
            each.findings,
            each.conversations,
            own.overall if own else None,
            calendar.trend(each.id, own) if calendar else None,
            covers,
            standing(each.mode, covers or [], shown, last_marked) if can_tell else None,
        )

    def commonness(row: ModeRow) -> float:
        return row.rate.value * sizes.conversations if row.rate else row.marked

    parts = (tasks, runs, history, estimates)
    return Board(
        sizes.conversations,
        sorted(map(row, modes), key=commonness, reverse=True),
        known.annotator if known else None,
        calendar,
        bool(shelved),
        runs.value.latest if runs.value else None,
        any(part.counting for part in parts),
        [part.problem for part in parts if part.problem],
    )


def by_category(rows: Sequence[ModeRow]) -> dict[str, list[ModeRow]]:
    """The category of the commonest mode first, and modes that have none last."""
    groups: dict[str, list[ModeRow]] = {}
    for row in sorted(rows, key=lambda row: not row.mode.category):
        groups.setdefault(row.mode.category, []).append(row)
    return groups


def _history(store: Store) -> _History:
    days = store.modes.trends.days()
    return _History(Calendar.of(days), days.last_marked)


def _rates(store: Store, unit: Unit | None) -> _Rates:
    before = frozenset(store.modes.names().present)
    found, ids = rates(store, by=unit), store.modes.names()
    modes = {id: own for name, own in found.modes.items() if (id := ids.id(name))}
    return _Rates(found.annotator, modes, before)


def _stamp(run: ShelvedRun) -> object:
    """A trial is saved by a rename, which touches its folder."""
    touched = None
    with suppress(OSError):
        touched = (run.folder.path / "trials").stat().st_mtime_ns
    return run.name, run.plan.started, touched


def _runs(shelved: Mapping[object, ShelvedRun], earlier: _Runs | None) -> _Runs:
    unchanged = earlier.showings if earlier else {}
    shown = {
        stamp: unchanged.get(stamp) or showings(run.name, run.run())
        for stamp, run in shelved.items()
    }
    newest = next(iter(shelved.values()), None)
    latest = LatestRun(newest.name, newest.plan.started, newest.summary()) if newest else None
    return _Runs(shown, latest)
