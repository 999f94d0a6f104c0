"""The labels that annotators are measured against."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from mulligan.core.errors import MulliganError, suggest
from mulligan.core.findings import Finding, Review, Taxonomy
from mulligan.store import Store

Rule = Literal["union", "majority", "intersection"]


@dataclass
class Labels:
    """One conversation's. A mode that is in neither `present` nor `absent` was not reviewed."""

    present: dict[int, list[str]] = field(default_factory=dict)
    """By mode id, each with its reasons."""
    absent: set[int] = field(default_factory=set)
    random: bool = False
    """It was reviewed as part of the whole or of a random sample, so it can estimate a rate."""

    def of(self, mode: int) -> bool | None:
        return True if mode in self.present else False if mode in self.absent else None


def reference(
    store: Store, taxonomy: Taxonomy, reviewers: Sequence[str] = (), rule: Rule = "union"
) -> dict[str, Labels]:
    """By conversation. With no `reviewers`, every model and set of imported labels counts."""
    reviews = store.findings.complete_reviews()
    chosen = _chosen(reviewers, sorted({review.by for review in reviews}))
    read: dict[str, list[Review]] = defaultdict(list)
    for review in reviews:
        if review.by in chosen:
            read[review.conversation].append(review)
    found: dict[str, dict[int, list[Finding]]] = defaultdict(lambda: defaultdict(list))
    # A mode keeps its place in a frozen taxonomy through a later rename. One merged since cannot
    # be told from its new neighbours, and one that is no longer raised was not looked for.
    current = {id: store.modes.find(mode.name) for id, mode in taxonomy.modes.items()}
    names = [mode.name for mode in current.values() if mode]
    ids = {mode.name: id for id, mode in current.items() if mode and names.count(mode.name) == 1}
    looked_for = {id for id in ids.values() if (mode := current[id]) and mode.is_raised}
    for finding in store.findings.listed(dismissed=True):
        if finding.mode in ids:
            found[finding.conversation][ids[finding.mode]].append(finding)
    labelled = {
        id: _labels(read[id], found[id], looked_for, rule) for id in dict.fromkeys([*read, *found])
    }
    return {id: labels for id, labels in labelled.items() if labels.present or labels.absent}


def _labels(
    reviews: list[Review], found: dict[int, list[Finding]], looked_for: set[int], rule: Rule
) -> Labels:
    labels = Labels(random=any(review.sample != "suspects" for review in reviews))
    readers = {review.by for review in reviews}
    needed = {"union": 1, "majority": len(readers) // 2 + 1, "intersection": len(readers)}[rule]
    for mode in looked_for | found.keys():
        findings = found.get(mode, [])
        # A person who dismisses a finding speaks of that step, whoever else marked it too.
        cleared = {finding.step for finding in findings if finding.dismissed}
        people = [f for f in findings if f.by == "person" and not f.dismissed]
        votes = [f for f in findings if f.by in readers and f.step not in cleared]
        denied = any(f.by == "person" and f.dismissed and f.label == "absent" for f in findings)
        if denied and not people:
            labels.absent.add(mode)
        elif people or (votes and len({vote.by for vote in votes}) >= needed):
            labels.present[mode] = [f"{f.by}, step {f.step}: {f.reason}" for f in people + votes]
        elif readers and mode in looked_for:
            labels.absent.add(mode)
    return labels


def _chosen(asked: Sequence[str], known: list[str]) -> set[str]:
    chosen = set()
    for name in asked:
        if not (fitting := {name, f"model:{name}", f"labels:{name}"}.intersection(known)):
            raise MulliganError(f'nothing was reviewed by "{name}".', advice=suggest(name, known))
        chosen |= fitting
    return chosen or set(known)
