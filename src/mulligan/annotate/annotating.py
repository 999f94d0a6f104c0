"""Scoring a corpus: only what is new, saved as it is done."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from mulligan.annotate.annotator import Annotator, Setup
from mulligan.core.conversation import Conversation
from mulligan.core.errors import MulliganError
from mulligan.core.usage import Usage
from mulligan.core.wording import shorten
from mulligan.models.concurrency import each
from mulligan.models.hub import is_model

_MOST_REASONS = 20


@dataclass
class AnnotateReport:
    annotator: str
    taxonomy: int
    pending: int = 0
    already: int = 0
    """Scored by an earlier run."""
    scored: int = 0
    unscored: int = 0
    """Conversations with no score at all."""
    reasons: Counter[str] = field(default_factory=Counter)
    """Why conversations, or some of their modes, have no score."""
    usage: Usage = field(default_factory=Usage)
    budget_spent: bool = False


async def start_annotator(reference: str, setup: Setup) -> Annotator:
    """The annotator that `--with` names. One that cannot start is refused before any cost."""
    from mulligan.annotate.free import DetectorAnnotator, FunctionAnnotator

    if reference == "detectors":
        return DetectorAnnotator(setup)
    if reference == "local":
        from mulligan.annotate.local import start_local

        return await start_local(setup)
    if reference.partition(":")[0] == "jev":
        from mulligan.annotate.jev import start_jev

        return await start_jev(reference, setup)
    if is_model(reference, setup.settings):
        from mulligan.annotate.chat import start_chat

        return await start_chat(reference, setup)
    if ":" not in reference:
        raise MulliganError(
            f'"{reference}" names no annotator.',
            advice="Write detectors, local, jev, provider:model or module:function.",
        )
    return FunctionAnnotator(reference, setup)


async def annotate(
    setup: Setup,
    annotator: Annotator,
    report: AnnotateReport,
    concurrency: int,
    reviewed: bool = False,
) -> None:
    """Score what is pending, or only the `reviewed` of it, keeping `report` up to date."""
    scores, key = setup.store.scores, (annotator.name, setup.taxonomy.version, annotator.edition)
    owed = scores.count_pending(*key)
    report.pending = scores.count_pending(*key, reviewed) if reviewed else owed
    report.already = setup.store.conversations.count() - owed

    def batches() -> Iterator[list[Conversation]]:
        pending = scores.pending(*key, reviewed)
        while batch := list(islice(pending, annotator.batch)):
            yield batch

    async def score(batch: list[Conversation]) -> None:
        answers = await annotator.score(batch)
        scores.save(*key, list(zip(batch, answers, strict=True)))
        for scored in answers:
            report.scored += bool(scored.scores)
            report.unscored += not scored.scores
            if scored.usage.calls or scored.usage.cached:
                report.usage += scored.usage
            if reason := shorten(scored.unscored, 200):
                known = reason in report.reasons or len(report.reasons) < _MOST_REASONS
                report.reasons[reason if known else "other causes"] += 1

    report.budget_spent = not await each(batches(), score, concurrency)
