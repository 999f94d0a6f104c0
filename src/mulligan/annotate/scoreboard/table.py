"""Scores beside their reference labels, from the store or from a file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from mulligan.annotate.labels import Rule, reference
from mulligan.core.errors import MulliganError
from mulligan.core.findings import Taxonomy
from mulligan.core.usage import Usage
from mulligan.core.wording import counted
from mulligan.store import Store


@dataclass
class LabelledScore:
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
    rows: list[LabelledScore]
    cost: dict[str, float | None] = field(default_factory=dict)
    """US dollars a conversation, by annotator; `None` or missing where it is unknown."""
    authors: dict[str, set[str]] = field(default_factory=dict)
    """Whose labels each conversation's reference is. A file does not say."""


def frozen_taxonomy(store: Store, version: int | None = None) -> Taxonomy:
    if taxonomy := store.modes.taxonomy(version):
        return taxonomy
    problem = f"there is no taxonomy version {version}." if version else "no taxonomy is frozen."
    raise MulliganError(problem, advice="Freeze the failure modes with: mulligan modes freeze")


def cost_a_conversation(store: Store, annotator: str, version: int) -> float | None:
    """In US dollars, over all that it scored."""
    usage, paid_for = Usage(), 0
    for scored in store.scores.in_any_order(annotator, version):
        if not scored.usage.cached:  # A cached answer says nothing of the price.
            paid_for += 1
            usage = usage + scored.usage if scored.usage.calls else usage
    return usage.known_cost / paid_for if paid_for and usage.cost is not None else None


def stored_table(
    store: Store,
    taxonomy: Taxonomy,
    reviewers: Sequence[str] = (),
    rule: Rule = "union",
    cost_of: Callable[[Store, str, int], float | None] = cost_a_conversation,
) -> ScoreTable:
    """A row for every reference label. Only `cost_of` reads the scores that have none."""
    labelled = reference(store, taxonomy, reviewers, rule)
    rows = {
        (id, mode): LabelledScore(
            id, about.name, label, {}, labels.present.get(mode, []), labels.random
        )
        for id, labels in labelled.items()
        for mode, about in taxonomy.modes.items()
        if (label := labels.of(mode)) is not None
    }
    table = ScoreTable(store.scores.annotators(taxonomy.version), list(rows.values()))
    table.authors = {id: labels.authors for id, labels in labelled.items()}
    for annotator in table.annotators:
        for scored in store.scores.among(annotator, taxonomy.version, list(labelled)):
            for mode, score in scored.scores.items():
                if row := rows.get((scored.conversation, mode)):
                    row.scores[annotator] = score
        table.cost[annotator] = cost_of(store, annotator, taxonomy.version)
    return table


def caveats(table: ScoreTable) -> list[str]:
    picked = len({row.conversation for row in table.rows if not row.random})
    warning = (
        f"The reference has {counted(picked, 'conversation')} not picked at random, "
        "so precision and calibration may differ on the whole corpus."
    )
    return [warning] if picked else []
