"""Running detectors over the store, a batch to a worker."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from mulligan.core.findings import Mark
from mulligan.core.progress import Progress, Status
from mulligan.core.tools.catalogue import ToolCatalogue
from mulligan.review.detectors import Detector
from mulligan.review.result import ReviewResult
from mulligan.store import Store
from mulligan.store.conversations.batches import Batch
from mulligan.store.findings import Found
from mulligan.workers.crew import ALONE, Crew


@dataclass(frozen=True)
class Detected:
    stamps: dict[str, int]
    """Every conversation of the batch, by id."""
    marks: list[dict[str, list[Mark]]]
    """For each detector, the conversations that it marked."""


@dataclass(frozen=True)
class Detecting:
    detectors: Sequence[Detector]
    catalogue: ToolCatalogue

    def __call__(self, batch: Batch) -> Detected:
        found = Detected({}, [{} for _ in self.detectors])
        for conversation, stamp in zip(batch, batch.stamps(), strict=True):
            found.stamps[conversation.id] = stamp
            tools = self.catalogue.tools_of(conversation)
            for detector, marked in zip(self.detectors, found.marks, strict=True):
                if marks := list(detector.detect(conversation, tools)):
                    marked[conversation.id] = marks
        return found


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
    work = Detecting(raised, catalogue)
    with closing((crew or ALONE).map(work, store.conversations.batches())) as batches:
        for batch in batches:
            found = [
                Found(f"detector:{detector.name}", detector.mode, marks)
                for detector, marks in zip(raised, batch.marks, strict=True)
            ]
            new, withdrawn, changed, mistakes = store.findings.replace(found, batch.stamps)
            by_mode.update(mode for _, _, mode in mistakes)
            counts.update(
                conversations=len(batch.stamps) - len(changed),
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
