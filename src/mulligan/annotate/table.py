"""Scores beside their reference labels, from the store or from a file."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from mulligan.annotate.reference import Rule, reference
from mulligan.core.errors import MulliganError
from mulligan.core.findings import Taxonomy
from mulligan.core.usage import Usage
from mulligan.store import Store


@dataclass
class Row:
    """One failure mode in one conversation."""

    conversation: str
    mode: str
    reference: bool
    scores: dict[str, float] = field(default_factory=dict)
    """By annotator. One that is missing left this unscored."""
    reasons: list[str] = field(default_factory=list)
    random: bool = True
    """The conversation was not picked for looking suspect."""


@dataclass
class ScoreTable:
    annotators: list[str]
    rows: list[Row]
    cost: dict[str, float | None] = field(default_factory=dict)
    """US dollars a conversation, by annotator; `None` or missing where it is unknown."""


def frozen_taxonomy(store: Store, version: int | None = None) -> Taxonomy:
    if taxonomy := store.modes.taxonomy(version):
        return taxonomy
    problem = f"there is no taxonomy version {version}." if version else "no taxonomy is frozen."
    raise MulliganError(problem, advice="Freeze the failure modes with: mulligan modes freeze")


def stored_table(
    store: Store, taxonomy: Taxonomy, reviewers: Sequence[str] = (), rule: Rule = "union"
) -> ScoreTable:
    """A row for every reference label."""
    rows = {
        (id, mode): Row(id, about.name, label, {}, labels.present.get(mode, []), labels.random)
        for id, labels in reference(store, taxonomy, reviewers, rule).items()
        for mode, about in taxonomy.modes.items()
        if (label := labels.of(mode)) is not None
    }
    table = ScoreTable(store.scores.annotators(taxonomy.version), list(rows.values()))
    for annotator in table.annotators:
        usage, paid_for = Usage(), 0
        for scored in store.scores.of(annotator, taxonomy.version):
            if not scored.usage.cached:  # A cached answer says nothing of the price.
                paid_for += 1
                usage = usage + scored.usage if scored.usage.calls else usage
            for mode, score in scored.scores.items():
                if row := rows.get((scored.conversation, mode)):
                    row.scores[annotator] = score
        known = paid_for and usage.cost is not None
        table.cost[annotator] = usage.known_cost / paid_for if known else None
    return table
