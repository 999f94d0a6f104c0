"""A cascade: the cheap annotator first, and the strong one only where it is unsure."""

from collections.abc import Sequence
from itertools import chain

from mulligan.annotate.annotator import Annotator, Setup
from mulligan.annotate.annotators import cascade_band as bands
from mulligan.annotate.annotators.cascade_band import (
    THRESHOLD,
    Band,
    CascadeCase,
    ScoredLabel,
    Tally,
)
from mulligan.annotate.corpus import start_annotator
from mulligan.annotate.labels import reference
from mulligan.core.conversation import Conversation
from mulligan.core.data import Data
from mulligan.core.errors import MulliganError
from mulligan.core.jsontext import digest
from mulligan.core.scores import Scored
from mulligan.core.usage import Usage
from mulligan.core.wording import counted


class Quality(Data):
    precision: float | None
    recall: float
    f1: float

    @classmethod
    def of(cls, tally: Tally) -> "Quality":
        return cls(precision=tally.precision, recall=tally.recall, f1=tally.f1)

    def __str__(self) -> str:
        precision = "unknown" if self.precision is None else f"{self.precision:.0%}"
        return f"recall {self.recall:.0%}, precision {precision}, F1 {self.f1:.0%}"


class CascadePlan(Data):
    cheap: str
    strong: str
    low: float
    high: float
    conversations: int
    """The reviewed conversations that both have scored."""
    present: int
    """Their labels that say a mode is present."""
    suspects: int
    """Those that were reviewed for looking suspect."""
    share: float
    """Of conversations, expected to go to the strong annotator."""
    cost: float | None
    """US dollars still to pay; `None` where a price is unknown."""
    expected: Quality
    cheap_alone: Quality
    strong_alone: Quality
    recall: float | None
    budget: float | None

    def lines(self) -> list[str]:
        upper = "up" if self.high > 1 else f"to under {self.high:g}"
        band = f"for scores from {self.low:g} {upper}" if self.low < self.high else "for nothing"
        cost = "cost unknown" if self.cost is None else f"${self.cost:,.4f} still to pay"
        lines = [
            f"{self.cheap} goes first, and {self.strong} is asked {band}.",
            f"Expected: {self.share:.0%} of conversations sent on, {cost}.",
            f"At a threshold of {THRESHOLD}, on {counted(self.conversations, 'conversation')} "
            f"with {counted(self.present, 'failure')}:",
            f"  the cascade, cross-validated: {self.expected}",
            f"  {self.cheap} alone: {self.cheap_alone}",
            f"  {self.strong} alone: {self.strong_alone}",
        ]
        if self.recall is not None and self.expected.recall < self.recall:
            within = " within the budget" * (self.budget is not None)
            lines.append(f"The target recall of {self.recall:.0%} is not expected{within}.")
        if self.budget is not None and self.cost is not None and self.cost > self.budget:
            lines.append(f"The budget of ${self.budget:g} is not expected to cover it all.")
        if self.suspects:
            lines.append(f"{self.suspects:,} were picked as suspects, so the corpus may differ.")
        return lines


FEWEST_CONVERSATIONS = 20
FEWEST_OF_A_KIND = 5


class _Stage:
    """An annotator whose scores are stored under its own name, and never bought twice."""

    def __init__(self, annotator: Annotator, setup: Setup) -> None:
        self.annotator, self._scores = annotator, setup.store.scores
        self._key = (annotator.name, setup.taxonomy.version, annotator.edition)
        self.stored = {each.conversation: each for each in self._scores.of(*self._key[:2])}
        self.price = _price([each.usage for each in self.stored.values()])
        self.pending = self._scores.count_pending(*self._key)
        if self.pending + len(self.stored) > setup.store.conversations.count():
            for outdated in chain.from_iterable(self._scores.pending(*self._key)):
                self.stored.pop(outdated.id, None)

    def cost(self) -> float | None:
        """Of all that it has not scored yet."""
        if not self.pending:
            return 0
        return None if self.price is None else self.price * self.pending

    async def score(self, conversations: Sequence[Conversation]) -> dict[str, Scored]:
        answers = {
            each.id: old.model_copy(update={"usage": Usage(cached=old.usage.calls)})
            for each in conversations
            if (old := self.stored.get(each.id))
        }
        if new := [each for each in conversations if each.id not in answers]:
            scored = list(zip(new, await self.annotator.score(new), strict=True))
            self._scores.save(*self._key, scored)
            answers |= {each.id: answer for each, answer in scored}
        return answers


class Cascade:
    def __init__(self, cheap: _Stage, strong: _Stage, band: Band) -> None:
        first, second = cheap.annotator, strong.annotator
        self.name = f"{first.name} > {second.name}"
        self.edition = digest(first.edition, second.edition, list(band))
        self.batch = min(first.batch, second.batch)
        self._cheap, self._strong, self._band = cheap, strong, band

    async def score(self, conversations: Sequence[Conversation]) -> list[Scored]:
        first = await self._cheap.score(conversations)
        second = await self._strong.score([c for c in conversations if self._unsure(first[c.id])])
        return [
            self._joined(first[each.id], second[each.id]) if each.id in second else first[each.id]
            for each in conversations
        ]

    def _unsure(self, scored: Scored) -> set[int]:
        return {mode for mode, score in scored.scores.items() if self._band.holds(score)}

    def _joined(self, first: Scored, second: Scored) -> Scored:
        unsure = self._unsure(first)
        failed = bool(unsure - second.scores.keys())
        why = f"{self._strong.annotator.name}: {second.unscored or 'no score'}" if failed else ""
        return Scored(
            conversation=first.conversation,
            scores={mode: score for mode, score in first.scores.items() if mode not in unsure}
            | {mode: score for mode, score in second.scores.items() if mode in unsure},
            unscored="; ".join(filter(None, [why, first.unscored])),
            retry=first.retry or (failed and second.retry),
            usage=first.usage + second.usage,
        )


async def start_cascade(
    cheap: str, strong: str, setup: Setup, *, recall: float | None, budget: float | None
) -> tuple[Annotator, CascadePlan]:
    """The cascade and what to expect of it. Nothing is spent yet."""
    first, second = [_Stage(await start_annotator(name, setup), setup) for name in (cheap, strong)]
    if first.annotator.name == second.annotator.name:
        raise MulliganError("a cascade needs two different annotators.")
    cases, suspects = _cases(first, second, setup)
    present = [label.present for case in cases for label in case.labels]
    if (
        len(cases) < FEWEST_CONVERSATIONS
        or min(map(present.count, (True, False))) < FEWEST_OF_A_KIND
    ):
        raise MulliganError(
            f"a cascade is planned on {FEWEST_CONVERSATIONS} or more reviewed conversations that "
            f"both annotators have scored, with {FEWEST_OF_A_KIND} labels of each kind. There are "
            f"{len(cases)}, with {sum(present)} present and {present.count(False)} absent.",
            advice=f"Label some with: mulligan review\nThen run: mulligan annotate --with {cheap}\n"
            f"and: mulligan annotate --with {strong} --budget DOLLARS",
        )
    base, whole, most_sent = first.cost(), second.cost(), 1.0
    if budget is not None:
        if base is None or whole is None:
            raise MulliganError(
                f"what {cheap if base is None else strong} costs is unknown, so no band can be "
                "chosen for a budget.",
                advice="Leave out --budget, and name a target with --recall.",
            )
        most_sent = max(0, budget - base) / whole if whole else 1
    band = bands.choose(cases, recall, most_sent)
    expected = bands.cross_validate(cases, recall, most_sent)
    # The bill follows the band that will run, which may send more or less than those of the folds.
    share = Tally().add(cases, band).share
    plan = CascadePlan(
        cheap=first.annotator.name,
        strong=second.annotator.name,
        low=band.low,
        high=band.high,
        conversations=len(cases),
        present=sum(present),
        suspects=suspects,
        share=share,
        cost=None if base is None or whole is None else base + share * whole,
        expected=Quality.of(expected),
        cheap_alone=Quality.of(Tally().add(cases, bands.NOTHING)),
        strong_alone=Quality.of(Tally().add(cases, bands.EVERYTHING)),
        recall=recall,
        budget=budget,
    )
    return Cascade(first, second, band), plan


def _cases(first: _Stage, second: _Stage, setup: Setup) -> tuple[list[CascadeCase], int]:
    """The reviewed conversations that both have scored, and how many were picked as suspects."""
    cases, suspects = [], 0
    for id, labels in sorted(reference(setup.store, setup.taxonomy).items()):
        if id in first.stored and id in second.stored:
            cheap, strong = first.stored[id].scores, second.stored[id].scores
            shared = [
                ScoredLabel(present, score, strong[mode])
                for mode, score in cheap.items()
                if mode in strong and (present := labels.of(mode)) is not None
            ]
            if shared:
                cases.append(CascadeCase(shared, list(cheap.values())))
                suspects += not labels.random
    return cases, suspects


def _price(usages: list[Usage]) -> float | None:
    """US dollars a conversation. A cached answer says nothing of it."""
    paid = [usage for usage in usages if not usage.cached]
    if not paid or any(usage.unpriced for usage in paid):
        return None
    return sum(usage.known_cost for usage in paid) / len(paid)
