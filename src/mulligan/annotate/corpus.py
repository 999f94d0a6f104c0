"""Scoring a corpus: only what is new, saved as it is done."""

import asyncio
import atexit
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

from mulligan.annotate.annotator import Annotator, Setup
from mulligan.core.errors import MulliganError
from mulligan.core.scores import Scored
from mulligan.core.usage import Usage
from mulligan.core.wording import shorten
from mulligan.models.concurrency import each
from mulligan.models.hub import is_model
from mulligan.store.conversations.batches import Batch
from mulligan.workers.crew import Crew

_MOST_REASONS = 20
_thread = threading.local()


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


async def start_annotator(written: str, setup: Setup) -> Annotator:
    """The annotator that `--with` names. One that cannot start is refused before any cost."""
    from mulligan.annotate.annotators.free import DetectorAnnotator, FunctionAnnotator

    if written == "detectors":
        return DetectorAnnotator(setup)
    if written == "local":
        from mulligan.annotate.annotators.local import start_local

        return await start_local(setup)
    if written.partition(":")[0] == "jev":
        from mulligan.annotate.annotators.jev import start_jev

        return await start_jev(written, setup)
    if is_model(written, setup.settings):
        from mulligan.annotate.annotators.chat import start_chat

        return await start_chat(written, setup)
    if ":" not in written:
        raise MulliganError(
            f'"{written}" names no annotator.',
            advice="Write detectors, local, jev, provider:model or module:function.",
        )
    return FunctionAnnotator(written, setup)


async def annotate(
    setup: Setup,
    annotator: Annotator,
    report: AnnotateReport,
    concurrency: int,
    reviewed: bool = False,
) -> None:
    """Score what is pending, or only the `reviewed` of it, keeping `report` up to date."""

    async def score(batch: Batch) -> None:
        _save(setup, annotator, report, await _score(annotator, batch))

    batches = _pending(setup, annotator, report, reviewed)
    report.budget_spent = not await each(batches, score, concurrency)


def annotate_over(
    crew: Crew, setup: Setup, annotator: Annotator, report: AnnotateReport, reviewed: bool = False
) -> None:
    """As `annotate`, for a `Portable` annotator. Call it outside any event loop."""
    batches = _pending(setup, annotator, report, reviewed)
    with closing(crew.map(partial(_score_in_worker, annotator), batches)) as done:
        for answers in done:
            _save(setup, annotator, report, answers)


def _pending(
    setup: Setup, annotator: Annotator, report: AnnotateReport, reviewed: bool
) -> Iterator[Batch]:
    scores, key = setup.store.scores, (annotator.name, setup.taxonomy.version, annotator.edition)
    owed = scores.count_pending(*key)
    report.pending = scores.count_pending(*key, reviewed) if reviewed else owed
    report.already = setup.store.conversations.count() - owed
    return scores.pending(*key, reviewed, annotator.batch)


async def _score(annotator: Annotator, batch: Batch) -> list[tuple[int, Scored]]:
    conversations = list(batch)
    answers = await annotator.score(conversations)
    return [(len(read.steps), answer) for read, answer in zip(conversations, answers, strict=True)]


def _score_in_worker(annotator: Annotator, batch: Batch) -> list[tuple[int, Scored]]:
    # A user's coroutine may keep a client between calls, which ties it to one loop.
    if not hasattr(_thread, "loop"):
        _thread.loop = asyncio.new_event_loop()
        atexit.register(_thread.loop.close)
    loop: asyncio.AbstractEventLoop = _thread.loop
    return loop.run_until_complete(_score(annotator, batch))


def _save(
    setup: Setup, annotator: Annotator, report: AnnotateReport, answers: list[tuple[int, Scored]]
) -> None:
    setup.store.scores.save_sized(
        annotator.name, setup.taxonomy.version, annotator.edition, answers
    )
    for _, scored in answers:
        report.scored += bool(scored.scores)
        report.unscored += not scored.scores
        if scored.usage.calls or scored.usage.cached:
            report.usage += scored.usage
        if reason := shorten(scored.unscored, 200):
            known = reason in report.reasons or len(report.reasons) < _MOST_REASONS
            report.reasons[reason if known else "other causes"] += 1
