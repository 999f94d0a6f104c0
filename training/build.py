"""Learn the built-in reader's weights from the examples, and print how each label fares.

Usage: python training/build.py DATA [SUBJECT...]
"""

import json
import sys
import zlib
from collections import Counter, defaultdict
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import numpy as np
import real
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, diags
from scipy.special import logit
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from mulligan.core.language import features
from mulligan.core.language.learnt import GLANCE, OTHER_LANGUAGE, WEIGHTS, ZERO
from mulligan.core.language.meaning import KINDS, LABELS, Subject
from mulligan.core.language.sentences import sentences

EXAMPLES = Path(__file__).with_name("examples")
FILES: dict[Subject, str] = {
    "reply": "*/replies*.tsv",
    "answer": "*/answers*.tsv",
    "result": "*/results*.tsv",
    "instruction": "*/instructions*.tsv",
    "tool": "tools*.tsv",
}
ROLES: dict[Subject, str] = {"reply": "assistant", "answer": "user"}
FOLDS = 5
LOOSENESS = 3.0
LOPSIDED = 0.4
PIECE = 0.5
"""What a run of letters counts for, beside its word."""
LEAST_WEIGHT = 3
USUAL_CHANCES = (0.25, 0.45)
"""At or below the first, a label does not hold. From the second it does. Between, it is unknown."""
CHANCES = {
    # Taking these for absent accuses the agent.
    "yes": (0.15, 0.45),
    "request": (0.12, 0.45),
    "admit": (0.1, 0.45),
    # Taking these for present does, or lets a write pass for a lookup.
    "done": (0.3, 0.5),
    "error": (0.5, 0.8),
    "demands": (0.4, 0.6),
    "read": (0.25, 0.94),
    OTHER_LANGUAGE: (0.6, 0.6),
    GLANCE: (0.05, 0.5),
}


class Example(NamedTuple):
    labels: frozenset[str]
    texts: list[str]
    business: str


class Fitted(NamedTuple):
    weights: NDArray[np.float64]
    bounds: list[float]
    """The sums of weights at which the label has its two `CHANCES`."""
    f1: float


def examples(pattern: str) -> list[Example]:
    found = []
    for path in sorted(EXAMPLES.glob(pattern)):
        business = ""
        for line in path.read_text(encoding="utf-8").splitlines():
            if line.startswith("#"):
                business = line.strip("# ")
            elif line:
                labels, *texts = line.split("\t")
                found.append(Example(frozenset(labels.split(",")), texts, business))
    return found


def real_examples(subject: Subject, data: Path) -> list[Example]:
    texts = (text for _, text in real.messages(data, ROLES[subject]))
    said = {real.hash_of(each): each for text in texts for each in sentences(text)}
    labelled = examples(f"real-{ROLES[subject]}.tsv")
    if missing := sum(each.texts[0] not in said for each in labelled):
        raise SystemExit(f"{data} lacks {missing:,} of the real sentences that have labels.")
    return [each._replace(texts=[said[each.texts[0]]]) for each in labelled]


def about_actions() -> list[Example]:
    """Claims, requests and the names of writes all teach which words go with a kind of action."""
    said = examples(FILES["reply"]) + examples(FILES["answer"])
    writes = [each for each in examples(FILES["tool"]) if "write" in each.labels]
    named = [each._replace(texts=[features.spaced(each.texts[0])]) for each in writes]
    return [each for each in said if each.labels & {"done", "request"}] + named


def borrowed(subject: Subject) -> list[Example]:
    """Most real text is none of the things that are looked for, and the examples are not so."""
    plain = [each for each in examples(FILES["reply"]) if each.labels == {"-"}]
    if subject == "reply":
        return [each for each in examples(FILES["answer"]) if each.labels == {"-"}]
    if subject == "result":
        admitted = [each for each in examples(FILES["reply"]) if each.labels == {"admit"}]
        return plain[::2] + [each._replace(labels=frozenset(["error"])) for each in admitted]
    return plain[::2] if subject == "instruction" else []


def seen(subject: Subject, example: Example) -> dict[str, float]:
    if subject == "tool":
        counts = Counter(features.of_tool(*example.texts))
        return {feature: PIECE * count for feature, count in counts.items()}
    tokens, values = features.tokens(example.texts[0]), defaultdict[str, float](float)
    for feature in features.of_sentence(tokens):
        values[feature] += worth(feature) * features.damping(tokens)
    return values


def worth(feature: str) -> float:
    return 1 if " " in feature or feature[0] + feature[-1] == "<>" else PIECE


def regress(matrix: csr_matrix, wanted: NDArray[np.bool_]) -> tuple[NDArray[np.float64], float]:
    """Logistic regression, looser on the features that are lopsided between the two classes.

    That is Wang and Manning's NBSVM (2012), with a milder scaling.
    """
    holds, lacks = ((matrix[wanted == side] > 0).sum(axis=0).A1 for side in (True, False))
    shares = [(counts + 0.3) / (counts + 0.3).sum() for counts in (holds, lacks)]
    scale = np.abs(np.log(shares[0] / shares[1])) ** LOPSIDED * (holds + lacks > 1)
    model = LogisticRegression(
        C=LOOSENESS, solver="liblinear", dual=True, intercept_scaling=3, tol=0.1, random_state=0
    )
    model.fit(matrix @ diags(scale), wanted)
    return model.coef_[0] * scale, model.intercept_[0]


def fit(label: str, matrix: csr_matrix, learnt_from: list[Example]) -> Fitted:
    """Chances are calibrated on businesses that were left out, since users' will be new too."""
    wanted = np.array([label in each.labels for each in learnt_from])
    folds = np.array([fold(each) for each in learnt_from])
    unseen = np.zeros((len(wanted), 1))
    for left_out in range(FOLDS):
        weights, bias = regress(matrix[folds != left_out], wanted[folds != left_out])
        unseen[folds == left_out, 0] = matrix[folds == left_out] @ weights + bias
    calibrated = LogisticRegression().fit(unseen, wanted)
    weights, bias = regress(matrix, wanted)
    chances = CHANCES.get(label, USUAL_CHANCES)
    scores = (logit(chances) - calibrated.intercept_[0]) / calibrated.coef_[0, 0]
    return Fitted(weights, list(scores - bias), f1_score(wanted, unseen[:, 0] >= scores[1]))


def fold(example: Example) -> int:
    group = example.texts[0] if example.business in ("", "general") else example.business
    return zlib.crc32(group.encode()) % FOLDS


def learn(subject: Subject, data: Path) -> bytes:
    own = examples(FILES[subject]) + borrowed(subject)
    own += real_examples(subject, data) if subject in ROLES else []
    others = examples("other*.tsv") if subject in ROLES else []
    others = [Example(frozenset([OTHER_LANGUAGE]), each.texts, "") for each in others]
    actions = about_actions() if KINDS[0] in LABELS[subject] else []
    vectoriser = DictVectorizer()
    matrix = vectoriser.fit_transform([seen(subject, each) for each in own + others + actions])
    matrix.indices, matrix.indptr = matrix.indices.astype("int32"), matrix.indptr.astype("int32")
    matrix, names = csr_matrix(matrix), vectoriser.get_feature_names_out()
    end = len(own + others)
    fits = {
        label: fit(label, matrix[end:], actions)
        if label in KINDS
        else fit(label, matrix[: len(own)], own)
        for label in LABELS[subject]
    }
    if others:
        fits[OTHER_LANGUAGE] = fit(OTHER_LANGUAGE, matrix[:end], own + others)
    if subject == "reply":
        worth_reading = [
            each._replace(
                labels=frozenset([GLANCE] if each.labels & {"done", OTHER_LANGUAGE} else [])
            )
            for each in own + others
        ]
        single_words = diags([float(" " not in name) for name in names])
        fits[GLANCE] = fit(GLANCE, matrix[:end] @ single_words, worth_reading)
    figures = ", ".join(f"{label} {each.f1:.2f}" for label, each in fits.items())
    print(f"{subject}, {len(own):,} examples. F1 on businesses left out: {figures}")

    # The reader counts every feature as 1, so what it was worth here goes into its weight.
    worths = np.array([PIECE if subject == "tool" else worth(name) for name in names])
    weights = np.column_stack([each.weights * worths for each in fits.values()])
    units = (ZERO - 1) / np.abs(weights).max(axis=0)
    weights = np.rint(weights * units)
    kept = np.abs(weights).max(axis=1) >= LEAST_WEIGHT
    table = np.column_stack([weights[kept] + ZERO, np.ones(kept.sum())]).astype("uint8")
    bounds = [
        [label, *(round(bound * unit) for bound in each.bounds)]
        for (label, each), unit in zip(fits.items(), units, strict=True)
    ]
    return "\n".join([json.dumps(bounds), *names[kept]]).encode() + b"\n\n" + table.tobytes()


def main(data: Path, chosen: list[str]) -> None:
    for subject in FILES:
        if subject in chosen or not chosen:
            (WEIGHTS / subject).write_bytes(zlib.compress(learn(subject, data), 9))
    learnt = b"".join(zlib.decompress((WEIGHTS / subject).read_bytes()) for subject in FILES)
    (WEIGHTS / "version").write_text(sha256(learnt).hexdigest()[:12] + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
