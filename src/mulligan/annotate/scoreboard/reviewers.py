"""Who made the labels: which of them are annotators too, and how well they agree."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from itertools import combinations

from mulligan.annotate.labels import Joining, joined_label
from mulligan.annotate.scoreboard.table import LabelledScore, ScoreTable
from mulligan.core.data import Data
from mulligan.core.findings import PERSON
from mulligan.core.scores import IMPORTED
from mulligan.models.names import EFFORTS

_MANNER = re.compile(rf"(@({'|'.join(EFFORTS)}))?(\+logprobs)?$")


class ReviewerPair(Data):
    """Two reviewers, on the labels that both looked for."""

    a: str
    b: str
    labels: int
    both: int
    only_a: int
    only_b: int
    f1: float | None
    """Of either one, with the other as its reference."""
    kappa: float | None
    """Cohen's: 0 is what chance gives, and 1 is full agreement."""


class LoneLabel(Data):
    """One reviewer gave it, others looked and did not, and no person has settled it."""

    conversation: str
    mode: str
    by: str
    not_by: list[str]
    reasons: list[str]


def own_reviewers(table: ScoreTable) -> dict[str, frozenset[str]]:
    """For each annotator, the reviewers that are its own model."""
    reviewers = {by for row in table.rows for by in row.votes} - {PERSON}
    return {
        name: frozenset(by for by in reviewers if is_own(name, by)) for name in table.annotators
    }


def is_own(annotator: str, reviewer: str) -> bool:
    """A cascade is each of its parts, and a model is the same from any provider, at any effort."""
    annotator = annotator.replace(IMPORTED, "")
    named = reviewer.removeprefix("model:").removeprefix("labels:").casefold()
    theirs, *parts = (_MANNER.sub("", n) for n in (named, *annotator.casefold().split(" > ")))
    # Only a model's name is known to start with a provider: `llama:8b` is not `qwen:8b`.
    names = {theirs, _unhosted(theirs)} if reviewer.startswith("model:") else {theirs}
    return annotator.casefold() == named or any({p, _unhosted(p)} & names for p in parts)


def _unhosted(model: str) -> str:
    return model.split(":", 1)[-1].rpartition("/")[2]


def label_without(row: LabelledScore, reviewers: Collection[str], rule: Joining) -> bool | None:
    """The label that the other reviewers make. `None` where no other looked."""
    if row.votes.keys().isdisjoint(reviewers):
        return row.present
    return joined_label({by: said for by, said in row.votes.items() if by not in reviewers}, rule)


def agreements(rows: Iterable[LabelledScore]) -> list[ReviewerPair]:
    counts: dict[tuple[str, str], Counter[tuple[bool, bool]]] = defaultdict(Counter)
    for row in rows:
        # People rule on what they are shown, which is no sample of what they would find.
        for a, b in combinations(sorted(row.votes.keys() - {PERSON}), 2):
            counts[a, b][row.votes[a], row.votes[b]] += 1
    return [_agreement(a, b, said) for (a, b), said in sorted(counts.items())]


def _agreement(a: str, b: str, said: Counter[tuple[bool, bool]]) -> ReviewerPair:
    both, only_a, only_b = said[True, True], said[True, False], said[False, True]
    neither, marks = said[False, False], 2 * both + only_a + only_b
    by_chance = (both + only_a) * (only_a + neither) + (both + only_b) * (only_b + neither)
    return ReviewerPair(
        a=a,
        b=b,
        labels=said.total(),
        both=both,
        only_a=only_a,
        only_b=only_b,
        f1=2 * both / marks if marks else None,
        kappa=2 * (both * neither - only_a * only_b) / by_chance if by_chance else None,
    )


def lone_labels(rows: Iterable[LabelledScore]) -> list[LoneLabel]:
    return [
        LoneLabel(
            conversation=row.conversation,
            mode=row.mode,
            by=next(by for by, said in row.votes.items() if said),
            not_by=[by for by, said in row.votes.items() if not said],
            reasons=row.reasons,
        )
        for row in rows
        if len(row.votes) > 1 and sum(row.votes.values()) == 1 and PERSON not in row.votes
    ]
