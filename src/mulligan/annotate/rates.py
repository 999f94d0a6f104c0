"""Each failure mode's prevalence in the store, overall and by time, version or tag."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from mulligan.annotate.labels import frozen_taxonomy, labels_for
from mulligan.annotate.prevalence import Prevalence, prevalence
from mulligan.core.errors import MulliganError, suggest
from mulligan.core.findings import OTHER, Taxonomy
from mulligan.store import Store

By = Literal["day", "week", "month", "version", "tag"]
PERIODS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m"}


@dataclass
class ModeRates:
    overall: Prevalence | None
    groups: dict[str | None, Prevalence | None]
    """`None` holds the conversations with no time, version or tag."""


@dataclass
class Rates:
    annotator: str | None = None
    taxonomy: int | None = None
    modes: dict[str, ModeRates] = field(default_factory=dict)
    """By the mode's present name."""
    after_cascade: bool = False
    """A cascade chose some of what this annotator scored, and it has not scored the rest."""


def rates(store: Store, annotator: str | None = None, by: By | None = None) -> Rates:
    frozen = frozen_taxonomy(store) if annotator is not None else store.modes.taxonomy()
    chosen, scores = scores_of(store, frozen, annotator) if frozen else (None, {})
    found = Rates(chosen, frozen.version if frozen else None)
    reviews = store.findings.reviews()
    if not chosen and not reviews:
        return found
    taxonomy = frozen or _as_they_stand(store)
    labelled = labels_for(store, taxonomy).conversations if reviews else {}
    sampled = {id: labels for id, labels in labelled.items() if labels.random}
    everything, groups = _grouped(store, by)
    for mode, name in present_names(store, taxonomy).items():
        sample: dict[str, bool] = {}
        # Reviews do not look for what is fine or retired: its labels would all say "present".
        if store.modes.get(name).is_raised:
            sample = {id: it for id, each in sampled.items() if (it := each.of(mode)) is not None}
        own = scores.get(mode, {})
        if overall := prevalence(everything, own, sample):
            parts = {group: prevalence(ids, own, sample) for group, ids in groups.items()}
            found.modes[name] = ModeRates(overall, parts)
    if any(mode.overall and mode.overall.unscored for mode in found.modes.values()):
        known = store.scores.annotators(taxonomy.version)
        found.after_cascade = any(name.endswith(f" > {chosen}") for name in known)
    return found


def scores_of(
    store: Store, taxonomy: Taxonomy, annotator: str | None
) -> tuple[str | None, dict[int, dict[str, float]]]:
    """That annotator, or the one with the most scores, and its scores by mode and conversation."""
    known = store.scores.annotators(taxonomy.version)
    if annotator is not None and annotator not in known:
        raise MulliganError(
            f'"{annotator}" has scored nothing under taxonomy version {taxonomy.version}.',
            advice=suggest(annotator, known) if known else "Score with: mulligan annotate",
        )
    chosen, most = annotator, 0
    best: dict[int, dict[str, float]] = {}
    for name in known if annotator is None else [annotator]:
        scores: dict[int, dict[str, float]] = defaultdict(dict)
        for scored in store.scores.of(name, taxonomy.version):
            for mode, score in scored.scores.items():
                scores[mode][scored.conversation] = score
        if (count := sum(map(len, scores.values()))) > most:
            chosen, best, most = name, dict(scores), count
    return chosen, best


def present_names(store: Store, taxonomy: Taxonomy) -> dict[int, str]:
    """What a taxonomy's modes are called now. Those merged since have no scores of their own."""
    names = {
        id: now.name for id, then in taxonomy.modes.items() if (now := store.modes.find(then.name))
    }
    uses = Counter(names.values())
    return {id: name for id, name in names.items() if uses[name] == 1}


def _as_they_stand(store: Store) -> Taxonomy:
    """A sample's own rates need no frozen version."""
    modes = [each.mode for each in store.modes.counted() if each.mode.name != OTHER]
    return Taxonomy(version=0, frozen=datetime.now(UTC), modes=dict(enumerate(modes, 1)))


def _grouped(store: Store, by: By | None) -> tuple[list[str], dict[str | None, list[str]]]:
    rows = store.conversations.listed()
    groups: dict[str | None, list[str]] = defaultdict(list)
    if by == "tag":
        for id, tags in store.conversations.tags():
            for tag in set(tags):
                groups[tag].append(id)
            if not tags:
                groups[None].append(id)
    elif by == "version":
        for row in rows:
            groups[row.version or None].append(row.id)
    elif by:
        for row in rows:
            groups[row.started.strftime(PERIODS[by]) if row.started else None].append(row.id)
    order = sorted(groups, key=lambda group: (group is None, group or ""))
    return [row.id for row in rows], {group: groups[group] for group in order}
