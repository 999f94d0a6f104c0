"""The labels that annotators are measured against, for frozen modes as they now are."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from mulligan.core.data import Data
from mulligan.core.errors import MulliganError, suggest
from mulligan.core.findings import (
    ABSENT,
    OTHER,
    PERSON,
    FailureMode,
    Finding,
    Review,
    Taxonomy,
    author_in_words,
)
from mulligan.core.wording import counted
from mulligan.store import Store

Joining = Literal["union", "majority", "intersection"]
Why = Literal[
    "retired", "fine", "gone", "newer", "split", "unlabelled", "other", "unnamed", "grown"
]

_WHY: dict[Why, str] = {
    "retired": "it is retired",
    "fine": "it was called fine",
    "gone": "its findings were regrouped after the freeze",
    "newer": "it is newer than the taxonomy",
    "split": "it was split off after the freeze, so it counts as the mode that it came from",
    "unlabelled": "nobody has looked for it",
    "other": "it holds what fits no mode",
    "unnamed": "a label names no mode, so that set cannot say which modes are absent",
    "grown": "it has grown since it was reviewed",
}


class LeftOutLabels(Data):
    """A failure mode that has no figures of its own or, with no `mode`, some conversations."""

    mode: str | None
    why: Why
    conversations: int
    """For a mode, those that are labelled with it."""

    def __str__(self) -> str:
        count = counted(self.conversations, "conversation")
        labelled = f", labelled in {count}" if self.conversations else ""
        what = f'"{self.mode}"{labelled}' if self.mode else f"labels of {count}"
        return f"Left out {what}: {_WHY[self.why]}."


@dataclass
class ConversationLabels:
    """A mode that is in neither `present` nor `absent` was not reviewed."""

    present: dict[int, list[str]] = field(default_factory=dict)
    """By mode id, each with its reasons. Modes that were merged all have the merged label."""
    absent: set[int] = field(default_factory=set)
    votes: dict[int, dict[str, bool]] = field(default_factory=dict)
    """By mode id, what each reviewer said, less what people dismissed."""
    authors: set[str] = field(default_factory=set)
    sampled: set[int] = field(default_factory=set)
    """The modes that a review of everything, or of a random sample, looked for in it."""

    @property
    def random(self) -> bool:
        return bool(self.sampled)

    def of(self, mode: int) -> bool | None:
        return True if mode in self.present else False if mode in self.absent else None


@dataclass(frozen=True)
class TaxonomyLabels:
    conversations: dict[str, ConversationLabels]
    modes: dict[str, list[int]]
    """The modes that count, by present name, each with the frozen ones that it now stands for."""
    left_out: list[LeftOutLabels]


def frozen_taxonomy(store: Store, version: int | None = None) -> Taxonomy:
    if taxonomy := store.modes.taxonomy(version):
        return taxonomy
    problem = f"there is no taxonomy version {version}." if version else "no taxonomy is frozen."
    raise MulliganError(problem, advice="Freeze the failure modes.", code="no_frozen_taxonomy")


def merged_score(scores: Mapping[int, float], modes: Sequence[int]) -> float | None:
    """The highest of the modes' scores. Where one is unscored, that is unknown."""
    return max(scores[id] for id in modes) if all(id in scores for id in modes) else None


def joined_label(votes: Mapping[str, bool], rule: Joining) -> bool | None:
    """The label that reviewers' votes make, if there are any. A person's settles it."""
    if PERSON in votes or not votes:
        return votes.get(PERSON)
    needed = {"union": 1, "majority": len(votes) // 2 + 1, "intersection": len(votes)}[rule]
    return sum(votes.values()) >= needed


def labels_for(
    store: Store,
    taxonomy: Taxonomy,
    reviewers: Sequence[str] = (),
    rule: Joining = "union",
    *,
    as_frozen: bool = False,
) -> TaxonomyLabels:
    """With no `reviewers`, every model and set of imported labels counts.

    With `as_frozen`, a mode keeps what was split off it since, as its annotators understood it.
    """
    find = cache(store.modes.find)
    whole = store.findings.complete_reviews()
    chosen = _chosen(reviewers, sorted({review.by for review in whole}))
    read: dict[str, list[Review]] = defaultdict(list)
    for review in whole:
        if review.by in chosen:
            read[review.conversation].append(review)
    modes, dropped = _modes_now(store, taxonomy)
    parents = _parents(store, modes, dropped) if as_frozen else {}
    found: dict[str, dict[str, list[Finding]]] = defaultdict(lambda: defaultdict(list))
    marked: dict[str, set[str]] = defaultdict(set)
    ever_found: set[tuple[str, str]] = set()
    unnamed: set[tuple[str, str]] = set()
    for finding in store.findings.labelling():
        names = _modes_of(finding, find)
        for name in names:
            found[finding.conversation][parents.get(name, name)].append(finding)
            ever_found.add((finding.by, parents.get(name, name)))
            if not finding.dismissed and (finding.by in chosen or finding.by == PERSON):
                marked[name].add(finding.conversation)
        if not names and not finding.dismissed and finding.by in chosen:
            unnamed.add((finding.conversation, finding.by))
    labelled = {}
    for id in dict.fromkeys([*read, *found]):
        labels = ConversationLabels()
        for name, ids in modes.items():
            findings = found[id].get(name, [])
            readers = {
                r.by
                for r in read[id]
                if _looked_for(r, ids, (r.by, name) in ever_found)
                if (id, r.by) not in unnamed or any(each.by == r.by for each in findings)
            }
            _label(labels, ids, findings, readers, rule)
            # Mode by mode: of one that the sample's reader did not look for, only picks are known.
            labels.sampled.update(i for r in read[id] if r.is_fair and r.by in readers for i in ids)
        if labels.present or labels.absent:
            labelled[id] = labels
    dropped |= dict.fromkeys(parents, "split")
    for name, ids in modes.items():
        if all(labels.of(ids[0]) is None for labels in labelled.values()):
            dropped[name] = "unlabelled"
    frozen = {mode.name for then in taxonomy.modes.values() for mode in [find(then.name) or then]}
    left_out = [
        LeftOutLabels(mode=name, why=why, conversations=len(marked[name]))
        for name, why in dropped.items()
        if marked[name] or name in frozen or why in ("newer", "split")
    ]
    reviews = [r for r in store.findings.reviews() if not r.failure]
    grown = {r.conversation for r in reviews if r.by in chosen or not reviewers}
    grown -= {id for id in read if read[id]}
    counts: dict[Why, int] = {"unnamed": len({id for id, _ in unnamed}), "grown": len(grown)}
    left_out += [LeftOutLabels(mode=None, why=w, conversations=n) for w, n in counts.items() if n]
    return TaxonomyLabels(labelled, modes, left_out)


def _looked_for(review: Review, ids: list[int], ever_found: bool) -> bool:
    if review.asked:
        return all(id in review.asked for id in ids)
    # A later mode counts for a reviewer only if some of their own findings make it up.
    return max(ids) <= review.newest_mode or ever_found


def _modes_now(store: Store, taxonomy: Taxonomy) -> tuple[dict[str, list[int]], dict[str, Why]]:
    """The frozen modes that still count, by present name, and why every other mode does not."""
    modes: dict[str, list[int]] = {}
    dropped: dict[str, Why] = {}
    for id, then in taxonomy.modes.items():
        if (now := store.modes.find(then.name)) is None or now.name == OTHER:
            dropped[then.name] = "gone"
        elif now.is_raised:  # Reviews no longer look for the others.
            modes.setdefault(now.name, []).append(id)
    for mode in (each.mode for each in store.modes.counted()):
        if mode.name == OTHER:
            dropped[OTHER] = "other"
        elif mode.name not in modes:
            dropped[mode.name] = (
                "newer" if mode.is_raised else "retired" if mode.retired else "fine"
            )
    return modes, dropped


def _parents(store: Store, modes: Mapping[str, object], new: Mapping[str, Why]) -> dict[str, str]:
    """For each mode that was split off a frozen one since, by however many splits, that one."""
    parents: dict[str, str] = {}
    for child, parent in store.modes.splits():
        if child in new and (origin := parents.get(parent, parent)) in modes:
            parents[child] = origin
    return parents


def _modes_of(finding: Finding, find: Callable[[str], FailureMode | None]) -> list[str]:
    """Its modes' names: none for an imported label that names none and is not yet grouped."""
    if finding.mode != OTHER or not finding.by.startswith("labels:"):
        return [finding.mode]
    # Releases before 0.3.0 filed every label under Other, and joined the names on one step.
    names = [finding.label] if find(finding.label) else finding.label.split("; ")
    return [mode.name if (mode := find(name)) else OTHER for name in names if name]


def _label(
    labels: ConversationLabels,
    ids: list[int],
    findings: list[Finding],
    readers: set[str],
    rule: Joining,
) -> None:
    # A person who dismisses a finding speaks of that step, whoever else marked it too.
    cleared = {finding.step for finding in findings if finding.dismissed}
    people = [f for f in findings if f.by == PERSON and not f.dismissed]
    denied = any(f.by == PERSON and f.dismissed and f.label == ABSENT for f in findings)
    votes = [f for f in findings if f.by in readers and f.step not in cleared and not denied]
    said = {by: any(vote.by == by for vote in votes) for by in sorted(readers)}
    if people or denied:
        said[PERSON] = bool(people)
    labels.authors |= said.keys()
    labels.votes |= dict.fromkeys(ids, said)
    if joined_label(said, rule):
        for id in ids:
            labels.present[id] = [
                f"By {author_in_words(f.by)}, {f.place}: {f.reason}" for f in people + votes
            ]
    elif said:
        labels.absent.update(ids)


def _chosen(asked: Sequence[str], known: list[str]) -> set[str]:
    chosen = set()
    for name in asked:
        if not (fitting := {name, f"model:{name}", f"labels:{name}"}.intersection(known)):
            raise MulliganError(
                f'nothing was reviewed by "{name}".',
                advice=suggest(name, known),
                code="no_such_reviewer",
            )
        chosen |= fitting
    return chosen or set(known)
