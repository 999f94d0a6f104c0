"""Logistic regression for each failure mode, held as plain numbers."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import hstack  # type: ignore[import-untyped]
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from mulligan.annotate.annotators.local_features import WIDTH
from mulligan.core.conversation import Conversation

FOLDS = 10
_MOST_FEATURES = 10_000
"""For each block. It bounds the time to train, and the size of what is stored."""

LabelColumns = Mapping[int, Sequence[bool | None]]
"""By mode, a label for each row; `None` where it was not reviewed."""


@dataclass
class Classifier:
    columns: list[Any]
    """For each block, the hashed features in use."""
    rarity: list[Any]
    """Their inverse document frequencies."""
    weights: dict[int, Any]
    """By mode. The last is the intercept."""

    def scores(self, blocks: Sequence[Any]) -> list[dict[int, float]]:
        matrix = self.weighted(blocks)
        by_mode = {
            mode: (0.5 + np.tanh((matrix @ weights[:-1] + weights[-1]) / 2) / 2).round(4).tolist()
            for mode, weights in self.weights.items()
        }
        return [{mode: by_mode[mode][row] for mode in by_mode} for row in range(matrix.shape[0])]

    def weighted(self, blocks: Sequence[Any]) -> Any:
        """Each block has unit length, so that many words do not drown a few calls."""
        parts = zip(blocks, self.columns, self.rarity, strict=True)
        return hstack([normalize(b[:, used].multiply(rare)) for b, used, rare in parts], "csr")

    def as_json(self) -> dict[str, Any]:
        return {
            "columns": [each.tolist() for each in self.columns],
            "rarity": [each.tolist() for each in self.rarity],
            "weights": [[mode, each.tolist()] for mode, each in self.weights.items()],
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Classifier":
        return cls(
            [np.array(each) for each in stored["columns"]],
            [np.array(each) for each in stored["rarity"]],
            {mode: np.array(each) for mode, each in stored["weights"]},
        )


def fit(blocks: Sequence[Any], labels: LabelColumns) -> Classifier:
    """A mode that lacks either kind of label gets no weights."""
    classifier = Classifier([], [], {})
    for block in blocks:
        seen = np.bincount(block.indices, minlength=WIDTH)
        used = np.flatnonzero(seen >= 2) if seen.max() >= 2 else np.array([0])
        used = np.sort(used[np.argsort(-seen[used], kind="stable")[:_MOST_FEATURES]])
        classifier.columns.append(used)
        classifier.rarity.append((1 + np.log((1 + block.shape[0]) / (1 + seen[used]))).round(4))
    matrix = classifier.weighted(blocks)
    for mode, column in labels.items():
        rows = [row for row, label in enumerate(column) if label is not None]
        if len(set(known := [column[row] for row in rows])) == 2:
            model = LogisticRegression(solver="liblinear", intercept_scaling=10, random_state=0)
            model.fit(matrix[rows], known)
            classifier.weights[mode] = np.append(model.coef_, model.intercept_).round(5)
    return classifier


def out_of_fold(
    blocks: Sequence[Any], labels: LabelColumns, tasks: Sequence[str], seed: int = 0
) -> list[dict[int, float]]:
    """Each row's scores from a classifier that saw no row of its task."""
    shuffled = sorted(set(tasks))
    random.Random(seed).shuffle(shuffled)
    fold_of = {task: place % FOLDS for place, task in enumerate(shuffled)}
    folds = np.array([fold_of[task] for task in tasks])
    scores: list[dict[int, float]] = [{} for _ in tasks]
    for fold in set(fold_of.values()):
        held, rest = np.flatnonzero(folds == fold).tolist(), np.flatnonzero(folds != fold).tolist()
        known = {mode: [column[row] for row in rest] for mode, column in labels.items()}
        classifier = fit([block[rest] for block in blocks], known)
        for row, found in zip(held, classifier.scores([b[held] for b in blocks]), strict=True):
            scores[row] = found
    return scores


def task_of(conversation: Conversation) -> str:
    """What keeps conversations in one fold: the log's task, or else the same opening words."""
    if conversation.outcome and conversation.outcome.task is not None:
        return f"task {conversation.outcome.task}"
    # A bare greeting opens unrelated conversations.
    opening = conversation.opening
    return f"opening {opening}" if len(opening) >= 40 else f"conversation {conversation.id}"
