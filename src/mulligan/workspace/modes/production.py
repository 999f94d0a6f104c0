"""What production shows of each mode: its rate, before and since its fix, and whether it rose."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from typing import Literal

from mulligan.core.data import Data
from mulligan.core.findings import FailureMode, Shipment
from mulligan.core.statistics import Estimate, wilson
from mulligan.core.wording import counted, percent
from mulligan.store import Store
from mulligan.store.modes.census import Census, Cohort, CohortCount, Sighting
from mulligan.store.modes.queries import CountedMode
from mulligan.workspace.modes.gauges import Gauge, gauges
from mulligan.workspace.modes.shifts import FixVerdict, Marked, rise, verdict

_DAYS_BEFORE = 28
_RECENT_DAYS = 7
_NAMED = 5
_LEAST_ROLLBACK = 0.1
"""Of all conversations. Less may be the ebb and flow of people who have not yet upgraded."""

Side = Literal["before", "since"] | None


class MeasuredRate(Estimate):
    marked: int
    read: int

    @classmethod
    def of(cls, *parts: Marked) -> "MeasuredRate | None":
        return cls.known(Marked.total(parts)) if parts else None

    @classmethod
    def known(cls, count: Marked) -> "MeasuredRate":
        return cls(**dict(wilson(count.share, count.read)), marked=count.marked, read=count.read)

    def __str__(self) -> str:
        return f"{self.as_share()} of {self.read:,}"


class RateRise(Data):
    start: date | None
    version: str | None
    """Where it began, among conversations that have no time."""
    earlier: MeasuredRate
    now: MeasuredRate
    by: str

    def __str__(self) -> str:
        since = self.start or f"version {self.version}"
        earlier, now = (
            f"{percent(each.value)} ({each.marked:,} of {each.read:,})"
            for each in (self.earlier, self.now)
        )
        return f"from {earlier} to {now} since {since}"


class SinceFix(Data):
    shipped: Shipment
    verdict: FixVerdict
    reason: str
    """Why the verdict is unknown, or what it leaves out."""
    method: str | None
    before: MeasuredRate | None
    since: MeasuredRate | None
    returned: RateRise | None
    """With one, the verdict is on the rate that it rose to, and not on the average."""
    rolled_back: date | None
    """The day from which older versions are in use again, and count as since the fix."""
    unread: int
    """Conversations since the fix that the rate leaves out."""
    unplaced: int
    """Those with no time or no version to tell on which side of the fix they are."""


@dataclass(frozen=True)
class Production:
    """One mode's."""

    since_fix: SinceFix | None = None
    recent: MeasuredRate | None = None
    method: str | None = None
    read_until: date | None = None
    rise: RateRise | None = None
    is_rising: bool = False
    """The rise is recent."""
    latest: Sequence[Sighting] = ()
    """The newest marked conversations. With a fix, only those that had it."""
    marked: Mapping[Cohort, int] = field(default_factory=dict)


@dataclass(frozen=True)
class FieldSurvey:
    modes: Mapping[int, Production]
    arrivals: Sequence[CohortCount]
    cuts: Sequence[datetime]


def survey(
    store: Store,
    modes: Sequence[CountedMode],
    *,
    named: Collection[int] | None = None,
    cut: datetime | None = None,
) -> FieldSurvey:
    """Conversations are looked up for modes with a fix and those `named`: by default, for all."""
    fixes = store.modes.shipments()
    cuts = [moment for moment in (cut, *(fix.at for fix in fixes.values())) if moment]
    with store.modes.census(cuts) as census:
        arrivals = census.arrivals()
        measured = gauges(store, census, arrivals)
        everything: Counter[Cohort] = Counter()
        for some in arrivals:
            everything[some.cohort] += some.conversations
        marked: dict[int, dict[Cohort, int]] = defaultdict(dict)
        for cohort, mode, count in census.marked() if cut else ():
            marked[mode][cohort] = count
        versions, found = _Versions(arrivals), {}
        for each in (each for each in modes if each.mode.is_raised):
            own, since_fix, latest = measured.get(each.id, []), None, list[Sighting]()
            if fix := fixes.get(each.id):
                sides = _Sides(fix, census, versions, everything)
                since_fix = _since_fix(each.mode, fix, own, sides, everything)
                latest = sides.latest_marked(each.id)
            elif named is None or each.id in named:
                latest = census.latest_marked(each.id, _NAMED, None, None)
            found[each.id] = _production(own, since_fix, latest, marked[each.id])
        return FieldSurvey(found, arrivals, census.cuts)


class _Versions:
    """Agent versions in the order in which they appeared, since their names need not sort."""

    def __init__(self, arrivals: Sequence[CohortCount]) -> None:
        self.first: dict[str, datetime] = {}
        self.number: dict[str, int] = {}
        for each in arrivals:
            if version := each.cohort.version:
                number = self.number.get(version, each.first_number)
                self.number[version] = min(number, each.first_number)
                if each.first:
                    self.first[version] = min(self.first.get(version, each.first), each.first)

    def from_on(self, version: str) -> set[str]:
        def is_later(other: str) -> bool:
            times = self.first.get(other), self.first.get(version)
            if times[0] and times[1] and times[0] != times[1]:
                return times[0] > times[1]
            return self.number[other] >= self.number[version]

        return set(filter(is_later, self.number)) if version in self.number else set()


class _Sides:
    """Tells on which side of a fix a cohort is."""

    def __init__(
        self, fix: Shipment, census: Census, versions: _Versions, every: Counter[Cohort]
    ) -> None:
        self.fixed_versions = versions.from_on(fix.version) if fix.version else None
        self.order = versions.number
        self._cuts = census.cuts.index(fix.at) + 1 if fix.at else 0
        self._first = versions.first.get(fix.version or "")
        self._census, self._at = census, fix.at
        self.rolled_back = self._rollback(every)

    def __call__(self, cohort: Cohort) -> Side:
        if self.fixed_versions is None:
            return ("since" if cohort.cuts >= self._cuts else "before") if cohort.day else None
        if cohort.version:
            again = cohort.day and self.rolled_back and cohort.day >= self.rolled_back
            return "since" if again or cohort.version in self.fixed_versions else "before"
        return "before" if cohort.day and self._first and cohort.day < self._first.date() else None

    def latest_marked(self, mode: int) -> list[Sighting]:
        """Of those since the fix."""
        start = datetime.combine(self.rolled_back, time.min, UTC) if self.rolled_back else None
        again = self._census.latest_marked(mode, _NAMED, start, self.order) if start else []
        return again or self._census.latest_marked(mode, _NAMED, self._at, self.fixed_versions)

    def _rollback(self, every: Counter[Cohort]) -> date | None:
        """When older versions regained the share that they now have. In a rollout it only falls."""
        if not (self.fixed_versions and self._first):
            return None
        older: dict[date, list[Marked]] = defaultdict(list)
        for (day, _, version), count in every.items():
            if version and day and day >= self._first.date():
                older[day].append(Marked(count * (version not in self.fixed_versions), count))
        days = sorted(older)
        if not (found := rise([Marked.total(older[day]) for day in days], over="lowest")):
            return None
        then, now = found.low.total.share, found.high.total.share
        return days[found.high.start] if now == 1 or now - then >= _LEAST_ROLLBACK else None


@dataclass(frozen=True)
class _Series:
    """A gauge's counts by day or, if none has a time, by version. Unread days are absent."""

    gauge: Gauge
    periods: list[date | str]
    counts: list[Marked]
    untimed: list[Marked]
    """They count in a rate, and have no place in a shift."""

    @classmethod
    def of(
        cls, gauge: Gauge, wanted: Callable[[Cohort], bool], order: Mapping[str, int]
    ) -> "_Series":
        cohorts = list(filter(wanted, gauge.read))
        timed = any(cohort.day for cohort in cohorts)
        groups = defaultdict(list)
        for cohort in cohorts:
            period = cohort.day if timed else cohort.version if order else None
            groups[period].append(gauge.count(cohort))
        periods = sorted(
            filter(None, groups), key=lambda p: p.toordinal() if isinstance(p, date) else order[p]
        )
        untimed = [Marked.total(groups[None])] if None in groups else []
        return cls(gauge, periods, [Marked.total(groups[p]) for p in periods], untimed)

    def last(self, periods: int | None = None) -> list[Marked]:
        return [*self.counts[-(periods or 0) :], *self.untimed]

    @property
    def until(self) -> date | None:
        return next((p for p in self.periods[-1:] if isinstance(p, date)), None)

    @property
    def freshness(self) -> tuple[date, int]:
        return self.until or date.min, Marked.total(self.last()).read

    def rise(self, over: Literal["lowest", "previous"]) -> tuple[RateRise, list[Marked]] | None:
        """With the counts since it began."""
        if not (found := rise(self.counts, over=over)):
            return None
        start = self.periods[found.high.start]
        described = RateRise(
            start=start if isinstance(start, date) else None,
            version=start if isinstance(start, str) else None,
            earlier=MeasuredRate.known(found.low.total),
            now=MeasuredRate.known(found.high.total),
            by=self.gauge.by,
        )
        return described, self.counts[found.high.start :]


def _production(
    own: Sequence[Gauge],
    since_fix: SinceFix | None,
    latest: Sequence[Sighting],
    marked: Mapping[Cohort, int],
) -> Production:
    every = (_Series.of(gauge, lambda _: True, {}) for gauge in own)
    if not (series := max(every, key=lambda each: each.freshness, default=None)):
        return Production(since_fix, latest=latest, marked=marked)
    risen, days = series.rise("previous") or (None, [])
    return Production(
        since_fix,
        MeasuredRate.of(*(series.counts[-_RECENT_DAYS:] or series.untimed)),
        series.gauge.method,
        series.until,
        risen,
        0 < len(days) <= 2 * _RECENT_DAYS,
        latest,
        marked,
    )


def _since_fix(
    mode: FailureMode, fix: Shipment, own: Sequence[Gauge], sides: _Sides, every: Counter[Cohort]
) -> SinceFix:
    def on(side: Side, gauge: Gauge) -> _Series:
        return _Series.of(gauge, lambda cohort: sides(cohort) == side, sides.order)

    pairs = [(on("before", gauge).last(_DAYS_BEFORE), on("since", gauge)) for gauge in own]
    pairs.sort(key=lambda pair: pair[1].freshness, reverse=True)
    comparable = [pair for pair in pairs if pair[0] and pair[1].last()]
    before, series = next(iter(comparable or pairs), ([], None))
    since = judged = series.last() if series else []
    returned = None
    # The freshest gauge may have come after the fix. It can still show a rise of its own.
    for earlier, each in (*comparable[:1], *pairs[:1]):
        risen = each.rise("lowest")
        if risen and (not earlier or risen[0].earlier.value < Marked.total(earlier).share):
            before, series, since, (returned, judged) = earlier, each, each.last(), risen
            break

    came = Counter({cohort: n for cohort, n in every.items() if sides(cohort) == "since"})
    said = verdict(before, judged)
    if said == "unknown":
        reason = _why_unknown(fix, series, came.total())
    elif series and series.gauge.kind == "reviewer" and fix.meaning != mode.meaning:
        said, reason = "unknown", "The mode was redefined after the fix, so the reviews differ."
    else:
        open_because = _too_few_before(before, judged) if said == "inconclusive" else ""
        reason = f"{open_because} {_left_out(series, came)}".strip()
    if day := sides.rolled_back:
        reason = f"Older versions are in use again since {day}, and count from then on. {reason}"
    return SinceFix(
        shipped=fix,
        verdict=said,
        reason=reason.rstrip(),
        method=series.gauge.method if series else None,
        before=MeasuredRate.of(*before),
        since=MeasuredRate.of(*since),
        returned=returned,
        rolled_back=sides.rolled_back,
        unread=came.total() - Marked.total(since).read,
        unplaced=sum(count for cohort, count in every.items() if sides(cohort) is None),
    )


def _why_unknown(fix: Shipment, series: _Series | None, came: int) -> str:
    if not came:
        known_as = f"is of version {fix.version}" if fix.version else "is known to be later"
        return f"No conversation {known_as}."
    if series is None:
        return "It is marked only in conversations that were picked, which give no rate."
    reader = series.gauge.reader
    if not series.last():
        return f"Since the fix, {reader} has read none of the {counted(came, 'conversation')}."
    return f"As it now is, {reader} has read nothing from before the fix."


def _too_few_before(before: Sequence[Marked], since: Sequence[Marked]) -> str:
    """Waiting then settles little, and a fix that did nothing must not look as if it were young."""
    old, new = Marked.total(before), Marked.total(since)
    if old.read >= new.read or not new.marked:
        return ""
    return (
        f"It is still marked in {counted(new.marked, 'conversation')}. Only {old.read:,} were read "
        "before the fix, so earlier logs would settle more than later ones."
    )


def _left_out(series: _Series | None, came: Counter[Cohort]) -> str:
    until = series.until if series else None
    later = sum(count for cohort, count in came.items() if until and (cohort.day or until) > until)
    return f"It holds up to {until}, and leaves out {later:,} that came later." if later else ""
