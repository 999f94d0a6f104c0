"""The ways in which each mode's rate is measured. Figures of two gauges are never compared."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from mulligan.annotate.thresholds import saved_thresholds
from mulligan.core.findings import author_in_words
from mulligan.core.jsontext import loads
from mulligan.core.scores import THRESHOLD
from mulligan.store import Store
from mulligan.store.modes.census import Census, Cohort, CohortCount
from mulligan.store.readings import DETECTORS, OUTDATED
from mulligan.workspace.modes.shifts import Marked

GaugeKind = Literal["detector", "reviewer", "annotator"]


@dataclass
class Gauge:
    """One reader in one edition, on conversations that were not picked for how they looked."""

    kind: GaugeKind
    by: str
    threshold: float = THRESHOLD
    read: Counter[Cohort] = field(default_factory=Counter)
    raised: Counter[Cohort] = field(default_factory=Counter)
    """Marked, whether or not a person then dismissed it."""
    marked: Counter[Cohort] = field(default_factory=Counter)

    def count(self, cohort: Cohort) -> Marked:
        marked = self.marked[cohort]
        return Marked(marked, self.read[cohort], self.raised[cohort] - marked)

    @property
    def reader(self) -> str:
        return f"the annotator {self.by}" if self.kind == "annotator" else author_in_words(self.by)

    @property
    def method(self) -> str:
        return (
            f"the share that {self.reader} "
            + {
                "detector": "marked, of those that it could decide",
                "reviewer": "marked, of those that it read unpicked",
                "annotator": f"scored {self.threshold:g} or more, uncorrected",
            }[self.kind]
        )


def gauges(store: Store, census: Census, arrivals: Sequence[CohortCount]) -> dict[int, list[Gauge]]:
    """By mode id. A reader that has never seen the mode says nothing of its absence."""
    parts, found = store.modes.parts(), defaultdict(list)
    for mode, gauge in _detectors(census, arrivals, _homes(store, census)):
        found[mode].append(gauge)
    # Scores are the slowest to count, and a detector reads every conversation anyway.
    undetected = {id: own for id, own in parts.items() if id not in found}
    for mode, gauge in (*_reviewers(census, parts), *_annotators(store, census, undetected)):
        if gauge.raised:
            found[mode].append(gauge)
    return found


def _homes(store: Store, census: Census) -> dict[str, int]:
    """The one mode that each detector files under. What was moved out of it gets no new marks."""
    names = store.modes.names()
    parents = {names.id(child): names.id(parent) for child, parent in store.modes.splits()}
    homes: dict[str, int] = {}
    for by, mode in census.detectors_modes():
        origin = parents.get(mode) or mode
        homes[by] = min(origin, homes.get(by, origin))
    return homes


def _detectors(
    census: Census, arrivals: Sequence[CohortCount], homes: Mapping[str, int]
) -> Iterator[tuple[int, Gauge]]:
    editions: dict[tuple[str, str], Gauge] = {}
    decided: dict[int | None, dict[str, tuple[Gauge, bool]]] = defaultdict(dict)
    for key, receipt in census.receipts().items():
        for by, entry in receipt.items():
            if by in homes and entry.edition != OUTDATED and (entry.marked or not entry.doubts):
                gauge = editions.setdefault((by, entry.edition), Gauge("detector", by))
                decided[key][by] = gauge, entry.marked
    for each in arrivals:
        for gauge, marked in decided[each.receipt].values():
            gauge.read[each.cohort] += each.conversations
            if marked:
                gauge.raised[each.cohort] += each.conversations
    for cohort, by, key, count in census.detected():
        if (its := decided[key].get(by)) and its[1]:
            its[0].marked[cohort] += count
    return ((homes[gauge.by], gauge) for gauge in editions.values() if gauge.read)


def _reviewers(census: Census, parts: Mapping[int, Collection[int]]) -> Iterator[tuple[int, Gauge]]:
    found: dict[tuple[int, str], Gauge] = {}
    found_untold = set()
    for cohort, by, newest_told, mode, stands, count in census.found():
        gauge = found.setdefault((mode, by), Gauge("reviewer", by))
        gauge.raised[cohort] += count
        gauge.marked[cohort] += count * stands
        if newest_told < max(parts.get(mode, [mode])):
            found_untold.add((mode, by))
    reviewed = list(census.reviewed()) if found else []
    for (mode, author), gauge in found.items():
        # A review from before the mode was named counts only if such reviews gave rise to it.
        least = 0 if (mode, author) in found_untold else max(parts.get(mode, [mode]))
        for cohort, by, newest_told, asked, count in reviewed:
            only = set(loads(asked))
            if by == author and (
                only >= set(parts.get(mode, [mode])) if only else newest_told >= least
            ):
                gauge.read[cohort] += count
        # After a split or a merge, it may have marks in a mode that it was not asked about.
        if gauge.raised <= gauge.read:
            yield mode, gauge


def _annotators(
    store: Store, census: Census, parts: Mapping[int, set[int]]
) -> Iterator[tuple[int, Gauge]]:
    if not (taxonomy := store.modes.taxonomy()):
        return
    frozen = {id: then for id, own in parts.items() if (then := own & taxonomy.modes.keys())}
    known = store.scores.annotators(taxonomy.version)
    # The second of a cascade was sent only the unsure conversations.
    fair = {a for a in known if not any(b.endswith(f" > {a}") for b in known)} - {DETECTORS}
    if not frozen or not fair:
        return
    saved = saved_thresholds(store)
    for by in sorted(fair):
        at = {part: saved.get((by, id), THRESHOLD) for id, then in frozen.items() for part in then}
        editions: dict[tuple[int, str], Gauge] = {}
        for cohort, edition, *answers, count in census.scored(taxonomy.version, by, at):
            high = dict(zip(at, answers, strict=True))
            for mode, then in frozen.items():
                if None not in (own := [high[id] for id in then]):
                    if (gauge := editions.get((mode, edition))) is None:
                        gauge = editions[mode, edition] = Gauge("annotator", by, at[min(then)])
                    gauge.read[cohort] += count
                    if any(own):
                        gauge.raised[cohort] += count
                        gauge.marked[cohort] += count
        yield from ((mode, gauge) for (mode, _), gauge in editions.items())
