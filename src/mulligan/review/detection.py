"""Running detectors over the store, a batch to a worker."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from typing import Any

from mulligan.core.progress import Progress, Status
from mulligan.core.tools.catalogue import ToolCatalogue
from mulligan.review.detectors import Detector
from mulligan.review.result import ReviewResult
from mulligan.store import Store
from mulligan.store.conversations.batches import Batch
from mulligan.store.findings import Found
from mulligan.workers.crew import ALONE, Crew


def _detect(
    detectors: Sequence[Detector], catalogue: ToolCatalogue, batch: Batch
) -> tuple[list[Found], dict[str, int]]:
    """What each detector found, and the stamp of every conversation that was read."""
    found, stamps = [Found(f"detector:{each.name}", each.mode, {}) for each in detectors], {}
    for conversation, stamp in zip(batch, batch.stamps(), strict=True):
        stamps[conversation.id] = stamp
        tools = catalogue.tools_of(conversation)
        for detector, theirs in zip(detectors, found, strict=True):
            if marks := list(detector.detect(conversation, tools)):
                theirs.marks[conversation.id] = marks
    return found, stamps


def review(
    store: Store,
    catalogue: ToolCatalogue,
    detectors: Sequence[Detector],
    progress: Progress | None = None,
    crew: Crew | None = None,
) -> ReviewResult:
    counts, by_mode, total = Counter[str](), Counter[str](), store.conversations.count()
    if progress:
        progress.status = lambda: Status(counts["conversations"], total, "conversations read")
    # A detector's mode may since have been renamed, merged, retired or called fine.
    modes = [store.modes.find(detector.mode.name) or detector.mode for detector in detectors]
    raised = [detector for detector, mode in zip(detectors, modes, strict=True) if mode.is_raised]
    work = partial(_detect, raised, catalogue)
    with closing((crew or ALONE).map(work, store.conversations.batches())) as batches:
        for found, stamps in batches:
            new, withdrawn, changed, mistakes = store.findings.replace(found, stamps)
            by_mode.update(mode for _, _, mode in mistakes)
            counts.update(
                conversations=len(stamps) - len(changed),
                flagged=len({id for id, _, _ in mistakes}),
                new=new,
                withdrawn=withdrawn,
                changed=len(changed),
            )
    by_mode.update({mode.name: 0 for mode in modes if mode.is_raised})
    return ReviewResult(
        **dict[str, Any](counts),
        not_raised=sorted({mode.name for mode in modes if not mode.is_raised}),
        by_mode=dict(sorted(by_mode.items(), key=lambda each: (-each[1], each[0]))),
    )
