"""Learn the built-in reader's weights from the examples. The same examples give the same files.

Usage: python training/build.py
"""

import json
import zlib
from collections import Counter
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from mulligan.core.language import features
from mulligan.core.language.learnt import WEIGHTS, ZERO
from mulligan.core.language.meaning import LABELS, Subject

EXAMPLES = Path(__file__).with_name("examples")
FILES: dict[Subject, str] = {
    "reply": "*/replies*.tsv",
    "answer": "*/answers*.tsv",
    "result": "*/results*.tsv",
    "instruction": "*/instructions*.tsv",
    "tool": "tools*.tsv",
}
OTHER_LANGUAGE = "other"
UNITS = 64
"""Of a stored weight, to one of log-odds."""
STRENGTH = 1.0
LEAST_WEIGHT = 3
# In log-odds: at or below the first, a label does not hold; from the second, it does.
BOUNDS = {"read": (-1.0, 2.0), "error": (0.0, 2.0), "demands": (0.0, 1.0)}
USUAL_BOUNDS = (-1.0, 0.0)
OTHER_LANGUAGE_FROM = 1.0


class Example(NamedTuple):
    labels: frozenset[str]
    texts: list[str]
    business: str
    language: str


def examples(pattern: str) -> list[Example]:
    found = []
    for path in sorted(EXAMPLES.glob(pattern)):
        business = ""
        for line in path.read_text(encoding="utf-8").splitlines():
            if line.startswith("#"):
                business = line.strip("# ")
            elif line:
                labels, *texts = line.split("\t")
                named = frozenset(labels.split(",")) - {"-"}
                found.append(Example(named, texts, business, path.parent.name))
    return found


def seen(subject: Subject, example: Example) -> Counter[str]:
    if subject == "tool":
        return Counter(features.of_tool(*[*example.texts, ""][:2]))
    return Counter(features.of_sentence(example.texts[0]))


def fit(matrix, wanted: list[bool], **options) -> tuple[np.ndarray, float]:
    model = LogisticRegression(C=STRENGTH, solver="liblinear", dual=True, random_state=0, **options)
    model.fit(matrix, wanted)
    return model.coef_[0], model.intercept_[0]


def learn(subject: Subject, own: list[Example], others: list[Example]) -> bytes:
    vectoriser = DictVectorizer()
    matrix = vectoriser.fit_transform([seen(subject, each) for each in own + others])
    matrix.indices, matrix.indptr = matrix.indices.astype("int32"), matrix.indptr.astype("int32")
    fits = [
        fit(matrix[: len(own)], [label in each.labels for each in own]) for label in LABELS[subject]
    ]
    if others:
        weights, bias = fit(matrix, [False] * len(own) + [True] * len(others))
        fits.append((weights, bias - OTHER_LANGUAGE_FROM))
    else:
        fits.append((np.zeros(matrix.shape[1]), 0))
    weights = np.clip(np.rint(np.array([each for each, _ in fits]).T * UNITS), 1 - ZERO, ZERO - 1)
    kept = np.abs(weights).max(axis=1) >= LEAST_WEIGHT
    table = np.column_stack([weights[kept] + ZERO, np.ones(kept.sum())]).astype("uint8")
    header = {
        "bounds": [
            [label, *(round(bound * UNITS) for bound in BOUNDS.get(label, USUAL_BOUNDS))]
            for label in LABELS[subject]
        ],
        "bias": [round(bias * UNITS) for _, bias in fits],
    }
    lines = [json.dumps(header), *vectoriser.get_feature_names_out()[kept]]
    return "\n".join(lines).encode() + b"\n\n" + table.tobytes()


def main() -> None:
    version = sha256()
    for subject, pattern in FILES.items():
        others = examples("other*.tsv") if subject in ("reply", "answer") else []
        learnt = learn(subject, own := examples(pattern), others)
        version.update(learnt)
        size = (WEIGHTS / subject).write_bytes(zlib.compress(learnt, 9))
        print(f"{subject}: {len(own):,} examples, {size / 1e6:.2f} MB")
    (WEIGHTS / "version").write_text(version.hexdigest()[:12] + "\n")


if __name__ == "__main__":
    main()
