"""Where several reviewers agree."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mulligan.store import Store


@dataclass
class Agreement:
    conversations: int = 0
    """Those that every reviewer has read."""
    all_flag: int = 0
    none_flag: int = 0
    differ: int = 0
    steps_by_any: int = 0
    steps_by_all: int = 0


def agreement(store: Store, authors: Sequence[str], conversations: Iterable[str]) -> Agreement:
    marked: defaultdict[tuple[str, str], set[int]] = defaultdict(set)
    for finding in store.findings.listed(dismissed=True):
        marked[finding.conversation, finding.by].add(finding.step)
    counts = Agreement()
    for id in conversations:
        steps = [marked.get((id, by), set()) for by in authors]
        counts.conversations += 1
        counts.all_flag += all(steps)
        counts.none_flag += not any(steps)
        counts.differ += any(steps) and not all(steps)
        counts.steps_by_any += len(set.union(*steps))
        counts.steps_by_all += len(set.intersection(*steps))
    return counts
