"""Learn the built-in reader's weights from the examples. The same examples give the same files.

Usage: python training/build.py
"""

import json
import zlib
from collections import Counter, defaultdict
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix, diags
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
UNITS = 48
"""Of a stored weight, to one of log-odds."""
LEAST_WEIGHT = 2
LOOSENESS = 3.0
LOPSIDED = 0.35
PIECE = 0.5
"""What a run of letters counts for, beside its word."""
# In log-odds: at or below the first, a label does not hold; from the second, it does.
BOUNDS = {"read": (-1.0, 1.5), "error": (0.5, 2.0), "demands": (0.0, 1.0)}
USUAL_BOUNDS = (-1.0, -0.5)
OTHER_LANGUAGE_FROM = 0.5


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
                texts += [""] * (len(texts) == 1 and path.name.startswith("tools"))
                named = frozenset(labels.split(",")) - {"-"}
                found.append(Example(named, texts, business, path.parent.name))
    return found


def seen(subject: Subject, example: Example) -> dict[str, float]:
    if subject == "tool":
        return {each: PIECE * n for each, n in Counter(features.of_tool(*example.texts)).items()}
    tokens, values = features.tokens(example.texts[0]), defaultdict[str, float](float)
    words = [features.pieces(token) for token in tokens]
    for whole in [*(word[0] for word in words), *features.phrases(tokens)]:
        values[whole] += features.damping(tokens)
    for piece in (piece for word in words for piece in word[1:]):
        values[piece] += PIECE * features.damping(tokens)
    return values


def fit(matrix: csr_matrix, wanted: list[bool]) -> tuple[np.ndarray, float]:
    """Logistic regression, looser on the features that are lopsided between the two classes.

    That is Wang and Manning's NBSVM (2012), with a milder scaling.
    """
    sides = [(matrix[np.equal(wanted, side)] > 0).sum(axis=0).A1 + 0.3 for side in (True, False)]
    scale = np.abs(np.log(sides[0] / sides[0].sum() * sides[1].sum() / sides[1])) ** LOPSIDED
    model = LogisticRegression(
        C=LOOSENESS,
        solver="liblinear",
        dual=True,
        intercept_scaling=3,
        max_iter=1000,
        random_state=0,
    )
    model.fit(matrix @ diags(scale), wanted)
    return model.coef_[0] * scale, model.intercept_[0]


def learn(subject: Subject, own: list[Example], others: list[Example]) -> bytes:
    vectoriser = DictVectorizer()
    matrix = vectoriser.fit_transform([seen(subject, each) for each in own + others])
    matrix = csr_matrix(
        (matrix.data, matrix.indices.astype("int32"), matrix.indptr.astype("int32"))
    )
    names = vectoriser.get_feature_names_out()
    fits = [
        fit(matrix[: len(own)], [label in each.labels for each in own]) for label in LABELS[subject]
    ]
    is_other = [False] * len(own) + [True] * len(others)
    fits.append(fit(matrix, is_other) if others else (np.zeros(len(names)), 0))
    # The reader counts every feature as 1, so what it counted for here goes into its weight.
    is_whole = [" " in name or name[0] + name[-1] == "<>" for name in names]
    counts_for = np.where(np.logical_and(is_whole, subject != "tool"), 1, PIECE)
    weights = np.column_stack([each * counts_for for each, _ in fits])
    weights = np.clip(np.rint(weights * UNITS), 1 - ZERO, ZERO - 1)
    kept = np.abs(weights).max(axis=1) >= LEAST_WEIGHT
    table = np.column_stack([weights[kept] + ZERO, np.ones(kept.sum())]).astype("uint8")
    header = {
        "bounds": [
            [label, *(round((bound - bias) * UNITS) for bound in BOUNDS.get(label, USUAL_BOUNDS))]
            for label, (_, bias) in zip(LABELS[subject], fits, strict=False)
        ],
        "other_language_from": round((OTHER_LANGUAGE_FROM - fits[-1][1]) * UNITS),
    }
    return "\n".join([json.dumps(header), *names[kept]]).encode() + b"\n\n" + table.tobytes()


def in_other_languages(subject: Subject) -> list[Example]:
    return examples("other*.tsv") if subject in ("reply", "answer") else []


def main() -> None:
    version = sha256()
    for subject, pattern in FILES.items():
        learnt = learn(subject, own := examples(pattern), in_other_languages(subject))
        version.update(learnt)
        size = (WEIGHTS / subject).write_bytes(zlib.compress(learnt, 9))
        print(f"{subject}: {len(own):,} examples, {size / 1e6:.2f} MB")
    (WEIGHTS / "version").write_text(version.hexdigest()[:12] + "\n")


if __name__ == "__main__":
    main()
