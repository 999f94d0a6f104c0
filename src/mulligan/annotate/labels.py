"""The labels that annotators are measured against."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from mulligan.core.errors import MulliganError, suggest
from mulligan.core.findings import ABSENT, PERSON, Finding, Review, Taxonomy
from mulligan.store import Store

Rule = Literal["union", "majority", "intersection"]


@dataclass
class Labels:
    """One conversation's. A mode that is in neither `present` nor `absent` was not reviewed."""

    present: dict[int, list[str]] = field(default_factory=dict)
    """By mode id, each with its reasons."""
    absent: set[int] = field(default_factory=set)
    authors: set[str] = field(default_factory=set)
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
    ids = {
        mode.name: id
        for id, mode in current.items()
        if mode and mode.is_raised and names.count(mode.name) == 1
    }
    ever_found: set[tuple[str, int]] = set()
    for finding in store.findings.labelling():
        if finding.mode in ids:
            found[finding.conversation][ids[finding.mode]].append(finding)
            ever_found.add((finding.by, ids[finding.mode]))
    labelled = {}
    for id in dict.fromkeys([*read, *found]):
        labels = Labels(random=any(review.sample != "suspects" for review in read[id]))
        for mode in ids.values():
            # A later mode counts for a reviewer only if some of their own findings make it up.
            readers = {
                r.by for r in read[id] if mode <= r.newest_mode or (r.by, mode) in ever_found
            }
            _label(labels, mode, found[id].get(mode, []), readers, rule)
        if labels.present or labels.absent:
            labelled[id] = labels
    return labelled


def _label(
    labels: Labels, mode: int, findings: list[Finding], readers: set[str], rule: Rule
) -> None:
    needed = {"union": 1, "majority": len(readers) // 2 + 1, "intersection": len(readers)}[rule]
    # A person who dismisses a finding speaks of that step, whoever else marked it too.
    cleared = {finding.step for finding in findings if finding.dismissed}
    people = [f for f in findings if f.by == PERSON and not f.dismissed]
    denied = any(f.by == PERSON and f.dismissed and f.label == ABSENT for f in findings)
    votes = [f for f in findings if f.by in readers and f.step not in cleared and not denied]
    labels.authors |= readers | ({PERSON} if people or denied else set())
    if people or (votes and len({vote.by for vote in votes}) >= needed):
        labels.present[mode] = [f"{f.by}, step {f.step}: {f.reason}" for f in people + votes]
    elif readers or denied:
        labels.absent.add(mode)


def _chosen(asked: Sequence[str], known: list[str]) -> set[str]:
    chosen = set()
    for name in asked:
        if not (fitting := {name, f"model:{name}", f"labels:{name}"}.intersection(known)):
            raise MulliganError(f'nothing was reviewed by "{name}".', advice=suggest(name, known))
        chosen |= fitting
    return chosen or set(known)
