"""Checking the classifier against a reader: a random sample out, and agreement back."""

import heapq
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, get_args

from mulligan.core.conversation import Conversation
from mulligan.core.conversation.speech import speech
from mulligan.core.data import Data
from mulligan.core.language import ActionClass
from mulligan.core.statistics import Estimate, wilson
from mulligan.core.tools.catalogue import ToolCatalogue

CLASSES: tuple[str, ...] = get_args(ActionClass)


class AuditedReply(NamedTuple):
    conversation: str
    step: int
    text: str


class AuditResult(Data):
    audited: int
    not_audited: int
    agreed: int
    agreement: Estimate | None
    kappa: float | None
    """Cohen's. There is none if both sides used one and the same class throughout."""
    confusion: dict[str, dict[str, int]]
    """By the classifier's class, then by the auditor's."""
    rejected: list[str]
    """Why each row that could not be used was not."""

    @property
    def exit_code(self) -> int:
        return 1 if self.rejected else 0


def replies(
    conversations: Iterable[Conversation], catalogue: ToolCatalogue
) -> Iterator[AuditedReply]:
    """All that agents said to people."""
    for each in conversations:
        for step, text in speech(each.steps, catalogue.tools_of(each)).items():
            if text.strip():
                yield AuditedReply(each.id, step, text)


def draw(population: Iterable[AuditedReply], size: int, seed: int) -> list[AuditedReply]:
    """A uniform sample in random order, so that a half-finished audit is a fair sample too."""
    chance = random.Random(seed)
    return heapq.nsmallest(size, population, key=lambda _: chance.random())


def agreement(pairs: Iterable[tuple[str, str | None]], rejected: Sequence[str] = ()) -> AuditResult:
    """Each pair is the classifier's class and the auditor's, or `None` where they gave none."""
    counts = Counter(pairs)
    confusion = {given: {right: counts[given, right] for right in CLASSES} for given in CLASSES}
    audited = sum(sum(row.values()) for row in confusion.values())
    agreed = sum(counts[each, each] for each in CLASSES)
    by_chance = sum(
        sum(confusion[each].values()) * sum(row[each] for row in confusion.values())
        for each in CLASSES
    )
    room = audited**2 - by_chance
    return AuditResult(
        audited=audited,
        not_audited=counts.total() - audited,
        agreed=agreed,
        agreement=wilson(agreed / audited, audited) if audited else None,
        kappa=(agreed * audited - by_chance) / room if room else None,
        confusion=confusion,
        rejected=list(rejected),
    )
