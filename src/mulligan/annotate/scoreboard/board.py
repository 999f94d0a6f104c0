"""Annotators measured against labels."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from mulligan.annotate.labels import LeftOutLabels
from mulligan.annotate.scoreboard import metrics
from mulligan.annotate.scoreboard.calibration import TOO_LITTLE, Fit, cross_validated
from mulligan.annotate.scoreboard.metrics import Bin, Confusion
from mulligan.annotate.scoreboard.table import LabelledScore, ScoreTable
from mulligan.core.data import Data
from mulligan.core.errors import MulliganError, suggest
from mulligan.core.wording import listed


class ModeStanding(Confusion):
    mode: str
    unscored: int
    auroc: float | None


class AnnotatorFigures(Confusion):
    """One annotator, over every label that it scored."""

    name: str
    unscored: int
    auroc: float | None
    brier: float | None
    ece: float | None
    reliability: list[Bin]
    cost_per_10k: float | None
    """US dollars for 10,000 conversations."""
    frontier: bool | None = None
    """No other is as cheap and as good, and better at one. `None` without a cost or an F1."""
    fitted: Fit | None
    not_fitted: str | None
    modes: list[ModeStanding]


class ModeScores(Data):
    """One failure mode of one conversation."""

    mode: str
    present: bool = Field(serialization_alias="reference")
    reasons: list[str]
    scores: dict[str, float | None]
    marks: dict[str, Literal["Missed", "Extra"]]

    def shown(self, annotator: str) -> str:
        if (score := self.scores[annotator]) is None:
            return "unscored"
        # 0.499 shown as 0.50 would seem to be marked wrongly.
        return f"{score:.2f}" if round(score, 2) == score else f"{score:.4g}"


class Scoreboard(Data):
    threshold: float
    conversations: int
    labels: int
    present: int
    annotators: list[AnnotatorFigures]
    conversation: str | None
    """Its id, where there is only one. `lines` is empty otherwise."""
    lines: list[ModeScores]
    disagreements: dict[str, list[ModeScores]]
    """Each conversation's lines that have a mark. Those with the most marks come first."""
    authors: dict[str, int]
    """How many conversations each labelled."""
    merged: dict[str, list[str]]
    """The frozen modes that are measured as one, by its name."""
    left_out: list[LeftOutLabels]
    warnings: list[str]
    """All that bears on the figures, in words: `merged` and `left_out` too."""


def only(table: ScoreTable, conversation: str) -> ScoreTable:
    if rows := [row for row in table.rows if row.conversation == conversation]:
        return replace(table, rows=rows)
    raise MulliganError(
        f'the conversation "{conversation}" has no labels.',
        advice=suggest(conversation, (row.conversation for row in table.rows)),
        code="conversation_not_labelled",
    )


def scoreboard(table: ScoreTable, threshold: float = 0.5) -> Scoreboard:
    """A score of `threshold` or more predicts the label."""
    # Numbered by id, so that the folds do not depend on the order of the rows.
    ids = {id: n for n, id in enumerate(sorted({row.conversation for row in table.rows}))}
    standings = [_standing(table, name, threshold, ids) for name in table.annotators]
    single = len(ids) == 1
    authors = Counter(by for id in ids for by in sorted(table.authors.get(id, ())))
    merges = [
        f'{listed(parts)} were merged, so they count as "{name}", by the highest of their scores.'
        for name, parts in table.merged.items()
    ]
    return Scoreboard(
        threshold=threshold,
        conversations=len(ids),
        labels=len(table.rows),
        present=sum(row.present for row in table.rows),
        annotators=[s.model_copy(update={"frontier": _frontier(s, standings)}) for s in standings],
        conversation=next(iter(ids)) if single else None,
        lines=[_line(row, table.annotators, threshold) for row in table.rows] if single else [],
        disagreements=_disagreements(table, threshold),
        authors=dict(authors.most_common()),
        merged=table.merged,
        left_out=table.left_out,
        warnings=[*table.warnings, *merges, *map(str, table.left_out)],
    )


def _disagreements(table: ScoreTable, threshold: float) -> dict[str, list[ModeScores]]:
    found = defaultdict(list)
    for row in table.rows:
        if any((score >= threshold) != row.present for score in row.scores.values()):
            found[row.conversation].append(_line(row, table.annotators, threshold))
    marks = {id: sum(len(line.marks) for line in lines) for id, lines in found.items()}
    return {id: found[id] for id in sorted(found, key=lambda id: (-marks[id], id))}


def _standing(
    table: ScoreTable, name: str, threshold: float, ids: dict[str, int]
) -> AnnotatorFigures:
    modes = {mode: n for n, mode in enumerate(dict.fromkeys(row.mode for row in table.rows))}
    rows = [row for row in table.rows if name in row.scores]
    labels = np.array([row.present for row in rows], dtype=np.bool_)
    scores = np.array([row.scores[name] for row in rows], dtype=np.float64)
    groups = np.array([ids[row.conversation] for row in rows], dtype=np.int64)
    mode_of = np.array([modes[row.mode] for row in rows], dtype=np.int64)
    labelled = np.bincount([modes[row.mode] for row in table.rows])
    predicted = scores >= threshold

    def of_mode(mode: str) -> ModeStanding:
        its = mode_of == modes[mode]
        return ModeStanding(
            **dict(metrics.agreement(labels[its], predicted[its], groups[its])),
            mode=mode,
            unscored=int(labelled[modes[mode]] - its.sum()),
            auroc=metrics.auroc(labels[its], scores[its]),
        )

    cost, fitted = table.cost.get(name), cross_validated(labels, scores, groups)
    return AnnotatorFigures(
        **dict(metrics.agreement(labels, predicted, groups)),
        name=name,
        unscored=len(table.rows) - len(rows),
        auroc=metrics.auroc(labels, scores),
        brier=metrics.brier(labels, scores),
        ece=metrics.calibration_error(labels, scores),
        reliability=metrics.reliability(labels, scores),
        cost_per_10k=None if cost is None else cost * 10_000,
        fitted=fitted,
        not_fitted=None if fitted else TOO_LITTLE,
        modes=[of_mode(mode) for mode in modes],
    )


def _frontier(one: AnnotatorFigures, standings: list[AnnotatorFigures]) -> bool | None:
    if one.cost_per_10k is None or one.f1 is None:
        return None
    return not any(
        other.cost_per_10k <= one.cost_per_10k
        and other.f1 >= one.f1
        and (other.cost_per_10k, other.f1) != (one.cost_per_10k, one.f1)
        for other in standings
        if other.cost_per_10k is not None and other.f1 is not None
    )


def _line(row: LabelledScore, annotators: list[str], threshold: float) -> ModeScores:
    return ModeScores(
        mode=row.mode,
        present=row.present,
        reasons=row.reasons,
        scores={name: row.scores.get(name) for name in annotators},
        marks={
            name: "Missed" if row.present else "Extra"
            for name, score in row.scores.items()
            if (score >= threshold) != row.present
        },
    )
