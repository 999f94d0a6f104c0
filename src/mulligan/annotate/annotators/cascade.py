"""A cascade: the cheap annotator first, and the strong one only where it is unsure."""

import math
import random
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from mulligan.annotate.annotator import Annotator, Setup, scores_by
from mulligan.annotate.labels import TaxonomyLabels, joined_label, labels_for, merged_score
from mulligan.annotate.prices import price_of
from mulligan.annotate.scoreboard.reviewers import is_own
from mulligan.annotate.thresholds import rescaled, saved_thresholds
from mulligan.core.conversation import Conversation
from mulligan.core.data import Data
from mulligan.core.errors import MulliganError
from mulligan.core.findings import PERSON
from mulligan.core.jsontext import digest
from mulligan.core.scores import THRESHOLD, Scored
from mulligan.core.usage import Usage
from mulligan.core.wording import counted, dollars, listed, percent

FEWEST_CONVERSATIONS = 20
FEWEST_OF_A_KIND = 5
_TOP = math.nextafter(1, 2)
_FOLDS = 5
_EDGES = 12


class ScoredLabel(NamedTuple):
    """A label, with the two annotators' scores."""

    present: bool
    cheap: float
    strong: float


class Band(NamedTuple):
    """From `low` up to, but without, `high`. The threshold is never outside it."""

    low: float
    high: float

    def holds(self, score: float) -> bool:
        return self.low <= score < self.high


class CascadeCase(NamedTuple):
    """One reviewed conversation."""

    labels: list[ScoredLabel]
    cheap: list[float]
    """All its cheap scores, since a mode with no label can send it on too."""


class Quality(Data):
    precision: float | None
    recall: float
    f1: float

    def __str__(self) -> str:
        precision = "unknown" if self.precision is None else percent(self.precision)
        return f"recall {percent(self.recall)}, precision {precision}, F1 {percent(self.f1)}"


@dataclass
class BandTally:
    conversations: int = 0
    sent: int = 0
    found: int = 0
    extra: int = 0
    missed: int = 0

    def add(self, cases: Sequence[CascadeCase], band: Band) -> "BandTally":
        low, high = band
        for case in cases:
            self.conversations += 1
            self.sent += any(map(band.holds, case.cheap))
            for present, cheap, strong in case.labels:
                if (strong if low <= cheap < high else cheap) >= THRESHOLD:
                    self.found += present
                    self.extra += not present
                else:
                    self.missed += present
        return self

    @property
    def share(self) -> float:
        return self.sent / self.conversations

    @property
    def quality(self) -> Quality:
        marked = self.found + self.extra
        return Quality(
            precision=self.found / marked if marked else None,
            recall=self.found / max(1, self.found + self.missed),
            f1=2 * self.found / max(1, marked + self.found + self.missed),
        )


NOTHING, EVERYTHING = Band(THRESHOLD, THRESHOLD), Band(0, _TOP)


def choose(cases: Sequence[CascadeCase], recall: float | None, most_sent: float) -> Band:
    """Within `most_sent`: the cheapest band that comes up to `recall`, or else the best F1."""
    scores = sorted({label.cheap for case in cases for label in case.labels})
    lows = {0, THRESHOLD, *_spread([score for score in scores if score < THRESHOLD])}
    highs = {THRESHOLD, _TOP, *_spread([score for score in scores if score > THRESHOLD])}
    bands = [Band(low, high) for low in sorted(lows, reverse=True) for high in sorted(highs)]
    tallies = {band: BandTally().add(cases, band) for band in bands}

    def merit(band: Band) -> tuple[float, ...]:
        tally = tallies[band]
        if recall is None:
            return tally.quality.f1, -tally.sent
        return min(tally.quality.recall, recall), -tally.sent, tally.quality.f1

    return max((band for band in bands if tallies[band].share <= most_sent), key=merit)


def cross_validate(
    cases: Sequence[CascadeCase], recall: float | None, most_sent: float
) -> BandTally:
    """How `choose` does on conversations that had no part in the choice."""
    shuffled, tally = random.Random(0).sample(list(cases), len(cases)), BandTally()
    for fold in range(_FOLDS):
        rest = [case for place, case in enumerate(shuffled) if place % _FOLDS != fold]
        tally.add(shuffled[fold::_FOLDS], choose(rest, recall, most_sent))
    return tally


def _spread(scores: list[float]) -> list[float]:
    return scores[:: max(1, math.ceil(len(scores) / _EDGES))]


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
    """Those that were picked, and not drawn at random."""
    share: float
    """Of conversations, expected to go to the strong annotator."""
    cost: float | None
    """US dollars still to pay; `None` where a price is unknown."""
    cost_per_10k: float | None
    """Of new conversations."""
    strong_cost_per_10k: float | None
    expected: Quality
    cheap_alone: Quality
    strong_alone: Quality
    recall: float | None
    budget: float | None
    thresholds: dict[str, dict[str, float]]
    """The saved ones, by annotator and mode. Scores are rescaled to put each at 0.5."""
    own_reviewers: list[str]
    """The reviewers that are one of its two annotators."""
    own_labels: bool
    """Whether their labels count."""

    def lines(self) -> list[str]:
        upper = "up" if self.high > 1 else f"to under {self.high:g}"
        band = f"for scores from {self.low:g} {upper}" if self.low < self.high else "for nothing"
        cost = "cost unknown" if self.cost is None else f"{dollars(self.cost)} still to pay"
        lines = [
            f"{self.cheap} goes first, and {self.strong} is asked {band}.",
            f"Expected: {percent(self.share)} of conversations sent on, {cost}.",
            f"At a threshold of {THRESHOLD}, on {counted(self.conversations, 'conversation')} "
            f"with {counted(self.present, 'failure')}:",
            f"  the cascade, cross-validated: {self.expected}",
            f"  {self.cheap} alone: {self.cheap_alone}",
            f"  {self.strong} alone: {self.strong_alone}",
        ]
        for name, saved in self.thresholds.items():
            each = listed(f'"{mode}" {at:g}' for mode, at in saved.items())
            lines.append(f"Saved thresholds, which stand at {THRESHOLD} above, of {name}: {each}.")
        if own := listed(self.own_reviewers):
            lines.append(
                f"The labels of {own} are its own, so these figures show agreement, not accuracy."
                if self.own_labels
                else f"Left out: the labels of {own}."
            )
        if self.cost_per_10k is not None and self.strong_cost_per_10k is not None:
            lines.append(
                f"10,000 new conversations would cost {dollars(self.cost_per_10k)}, "
                f"and {dollars(self.strong_cost_per_10k)} with {self.strong} alone."
            )
        if self.recall is not None and self.expected.recall < self.recall:
            within = " within the budget" * (self.budget is not None)
            lines.append(f"The target recall of {percent(self.recall)} is not expected{within}.")
        if self.budget is not None and self.cost is not None and self.cost > self.budget:
            lines.append(f"The budget of {dollars(self.budget)} is not expected to cover it all.")
        if self.suspects:
            lines.append(
                f"{self.suspects:,} were picked, not drawn at random, so the corpus may differ."
            )
        return lines


class _Stage:
    """An annotator whose scores are stored under its own name, and never bought twice.

    What it hands on is rescaled, so that both stages and all modes have one threshold.
    """

    def __init__(self, annotator: Annotator, setup: Setup) -> None:
        self.annotator, self._scores = annotator, setup.store.scores
        self._key = (annotator.name, setup.taxonomy.version, annotator.edition)
        saved, parts = saved_thresholds(setup.store), setup.store.modes.parts()
        self.thresholds = {
            part: saved[annotator.name, mode]
            for mode, own in sorted(parts.items())
            if (annotator.name, mode) in saved
            for part in sorted(own & setup.taxonomy.modes.keys())
        }
        stored = self._scores.of(*self._key[:2])
        self.stored = {each.conversation: self._rescaled(each) for each in stored}
        self.price = price_of(setup.store, annotator.name, self.stored.values())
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
            scored = list(zip(new, await scores_by(self.annotator, new), strict=True))
            self._scores.save(*self._key, scored)
            answers |= {each.id: self._rescaled(answer) for each, answer in scored}
        return answers

    def _rescaled(self, scored: Scored) -> Scored:
        at = self.thresholds
        moved = {mode: rescaled(s, at[mode]) for mode, s in scored.scores.items() if mode in at}
        return scored.model_copy(update={"scores": scored.scores | moved}) if moved else scored


class Cascade:
    def __init__(self, cheap: _Stage, strong: _Stage, band: Band) -> None:
        first, second = cheap.annotator, strong.annotator
        self.name = f"{first.name} > {second.name}"
        saved = [[n, *at] for n, it in enumerate([cheap, strong]) for at in it.thresholds.items()]
        self.edition = digest(first.edition, second.edition, list(band), *saved)
        self.batch = min(first.batch, second.batch)
        self._cheap, self._strong, self._band = cheap, strong, band

    async def score(self, conversations: Sequence[Conversation]) -> list[Scored]:
        first = await self._cheap.score(conversations)
        second = await self._strong.score([c for c in conversations if self._unsure(first[c.id])])
        answers = first | {id: self._joined(first[id], scored) for id, scored in second.items()}
        return [answers[each.id] for each in conversations]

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


def plan_cascade(
    cheap: Annotator,
    strong: Annotator,
    setup: Setup,
    *,
    recall: float | None,
    budget: float | None,
    reviewers: Sequence[str] = (),
) -> tuple[Annotator, CascadePlan]:
    """The cascade and what to expect of it. Nothing is spent yet.

    Labels that either annotator's own model made count only if it is among `reviewers`.
    """
    first, second = _Stage(cheap, setup), _Stage(strong, setup)
    if cheap.name == strong.name:
        raise MulliganError("a cascade needs two different annotators.")
    found = labels_for(setup.store, setup.taxonomy, reviewers, as_frozen=True)
    authors = {by for labels in found.conversations.values() for by in labels.authors} - {PERSON}
    own = sorted(by for by in authors if is_own(cheap.name, by) or is_own(strong.name, by))
    cases, suspects = _cases(first, second, found, without=() if reviewers else own)
    present = [label.present for case in cases for label in case.labels]
    if not _are_enough(cases):
        if _are_enough(_cases(first, second, found, without=())[0]):
            raise MulliganError(
                f"too few labels are left to plan a cascade on without those of {listed(own)}, "
                "which are its own and would flatter it.",
                advice="Have another model or people label some, or name that reviewer.",
                code="cascade_on_own_labels",
                reviewer=own[0],
            )
        raise MulliganError(
            f"a cascade is planned on {FEWEST_CONVERSATIONS} or more reviewed conversations that "
            f"both annotators have scored, with {FEWEST_OF_A_KIND} labels of each kind. There are "
            f"{len(cases)}, with {sum(present)} present and {present.count(False)} absent.",
            advice="Label more, and let each annotator score those on its own.",
            code="too_little_for_a_cascade",
            cheap=cheap.name,
            strong=strong.name,
        )
    base, whole, most_sent = first.cost(), second.cost(), 1.0
    if budget is not None:
        if base is None or whole is None:
            raise MulliganError(
                f"what {(cheap if base is None else strong).name} costs is unknown, "
                "so no band can be chosen for a budget.",
                advice="Aim for a recall instead.",
                code="cascade_price_unknown",
            )
        most_sent = max(0, budget - base) / whole if whole else 1
    band = choose(cases, recall, most_sent)
    # The bill follows the band that will run, which may send more or less than those of the folds.
    share = BandTally().add(cases, band).share
    each = (
        None if first.price is None or second.price is None else first.price + share * second.price
    )
    plan = CascadePlan(
        cheap=cheap.name,
        strong=strong.name,
        low=band.low,
        high=band.high,
        conversations=len(cases),
        present=sum(present),
        suspects=suspects,
        share=share,
        cost=None if base is None or whole is None else base + share * whole,
        cost_per_10k=None if each is None else each * 10_000,
        strong_cost_per_10k=None if second.price is None else second.price * 10_000,
        expected=cross_validate(cases, recall, most_sent).quality,
        cheap_alone=BandTally().add(cases, NOTHING).quality,
        strong_alone=BandTally().add(cases, EVERYTHING).quality,
        recall=recall,
        budget=budget,
        thresholds={
            stage.annotator.name: {
                name: stage.thresholds[ids[0]]
                for name, ids in found.modes.items()
                if ids[0] in stage.thresholds
            }
            for stage in (first, second)
            if stage.thresholds
        },
        own_reviewers=own,
        own_labels=bool(own and reviewers),
    )
    return Cascade(first, second, band), plan


def _are_enough(cases: Sequence[CascadeCase]) -> bool:
    present = [label.present for case in cases for label in case.labels]
    rarer = min(present.count(True), present.count(False))
    return len(cases) >= FEWEST_CONVERSATIONS and rarer >= FEWEST_OF_A_KIND


def _cases(
    first: _Stage, second: _Stage, found: TaxonomyLabels, without: Collection[str]
) -> tuple[list[CascadeCase], int]:
    """The reviewed conversations that both have scored, and how many of them were picked."""
    cases, suspects = [], 0
    for id, labels in sorted(found.conversations.items()):
        if id in first.stored and id in second.stored:
            cheap, strong = first.stored[id].scores, second.stored[id].scores
            shared = [
                ScoredLabel(present, one, other)
                for ids in found.modes.values()
                for votes in [labels.votes[ids[0]]]
                for others in [{by: said for by, said in votes.items() if by not in without}]
                if (present := joined_label(others, "union")) is not None
                if (one := merged_score(cheap, ids)) is not None
                if (other := merged_score(strong, ids)) is not None
            ]
            if shared:
                cases.append(CascadeCase(shared, list(cheap.values())))
                suspects += not labels.random
    return cases, suspects
