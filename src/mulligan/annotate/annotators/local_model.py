"""Logistic regression for each failure mode, on hashed features, held as plain numbers.

Only steps are read, so never a conversation's outcome.
"""

import random
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import hstack  # type: ignore[import-untyped]
from sklearn.feature_extraction import FeatureHasher
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from mulligan.core.conversation import AgentStep, Step, UserStep
from mulligan.core.jsontext import dumps

WIDTH = 2**18

# Scripts that put no space between words are taken a character at a time. Stored models rest
# on these very ranges, so they are not those of `core.scripts`.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]|[^\W\d_\u0e00-\u0e7f\u3040-\u9fff]{2,}")
_HASHER = FeatureHasher(WIDTH, input_type="string", alternate_sign=False)


def hashed(conversations: Sequence[Sequence[Step]]) -> list[Any]:
    """Sparse matrices of 0 and 1: the person's words, the agent's, its arguments and conduct."""
    blocks = zip(*map(_features, conversations), strict=True)
    return [_HASHER.transform(block).sign() for block in blocks]


def _features(steps: Sequence[Step]) -> tuple[set[str], ...]:
    person, agent, order, conduct = [], [], ["start"], set[str]()
    counts, calls = Counter[str](), set[tuple[str, str]]()
    for step in steps:
        counts[step.kind] += 1
        if isinstance(step, UserStep):
            person.append(step.words)
        elif isinstance(step, AgentStep):
            agent.append(step.text)
        else:
            tool = f"{step.by} {step.tool}"
            order.append(tool)
            counts[tool] += 1
            calls.add((tool, dumps(step.arguments).lower()))
            if step.error:
                counts["error"] += 1
                conduct.add(f"error in {tool}")
            if not step.result:
                conduct.add(f"nothing from {tool}")
            conduct.update(f"{tool} with {name}" for name in step.named_arguments)
    counts["repeated"] = counts["call"] - len(calls)
    counts["person's text"] = sum(map(len, person)) // 100
    counts["agent's text"] = sum(map(len, agent)) // 100
    conduct.update(f"{first} then {second}" for first, second in pairwise([*order, "end"]))
    # One feature for each doubling lets a linear model find its own cut-offs.
    conduct.update(
        f"{name} {n}" for name, count in counts.items() for n in range(count.bit_length())
    )
    arguments = {f"{tool} {word}" for tool, text in calls for word in _WORD.findall(text)}
    return _words(person), _words(agent), arguments, conduct


def _words(texts: list[str]) -> set[str]:
    return set(_WORD.findall(" ".join(set(" ".join(texts).lower().split()))))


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
