"""Each label's precision and recall on examples from businesses that the model never saw.

Usage: python training/cross_validate.py [SUBJECT...]
"""

import sys
from collections import Counter
from zlib import crc32

from build import FILES, Example, examples, in_other_languages, learn

from mulligan.core.language.learnt import BuiltInReader, LinearModel
from mulligan.core.language.meaning import LABELS, Subject

FOLDS = 4


def fold(example: Example) -> int:
    """Phrases that fit any business, such as a bare yes, are always learnt from."""
    return -1 if example.business == "general" else crc32(example.business.encode()) % FOLDS


def main(subject: Subject) -> None:
    own, others = examples(FILES[subject]), in_other_languages(subject)
    counts: Counter[tuple[str, bool, bool | None]] = Counter()
    unread: Counter[bool] = Counter()
    for left_out in range(FOLDS):
        foreign = others[left_out::FOLDS]
        learnt_from = [each for each in own if fold(each) != left_out]
        model = LinearModel(learn(subject, learnt_from, [o for o in others if o not in foreign]))
        read = BuiltInReader(lambda _, model=model: model).read
        for each in (each for each in own if fold(each) == left_out):
            found = read(subject, tuple(each.texts))[0]
            counts.update(
                (label, label in each.labels, found.has(label)) for label in LABELS[subject]
            )
        for each in foreign:
            unread[read(subject, tuple(each.texts))[0].unknown == set(LABELS[subject])] += 1
    for label in LABELS[subject]:
        for holds in (True, False):
            found = (f"{counts[label, holds, v]} {word}" for v, word in _FOUND.items())
            print(f"{subject}, {'' if holds else 'not '}{label}: {', '.join(found)}")
    if others:
        print(f"{subject}, in other languages: {unread[True]} of {unread.total()} unknown")


_FOUND = {True: "yes", False: "no", None: "unknown"}

if __name__ == "__main__":
    for subject in FILES:
        if subject in sys.argv[1:] or not sys.argv[1:]:
            main(subject)
