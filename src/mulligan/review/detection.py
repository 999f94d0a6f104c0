"""Running detectors over the store, a batch to a worker."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field

from mulligan.core.findings import Mark
from mulligan.core.tools.catalogue import ToolCatalogue
from mulligan.review.detector import Detector
from mulligan.store import Store
from mulligan.store.conversations.batches import Batch
from mulligan.store.findings import Found
from mulligan.workers.crew import Alone, Crew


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


@dataclass
class ReviewReport:
    conversations: int = 0
    flagged: int = 0
    """Conversations with at least one mark."""
    new: int = 0
    withdrawn: int = 0
    """Earlier findings that the detectors no longer make, say after a tool's kind was set."""
    changed: int = 0
    """Conversations left unreviewed, as they were extended or deleted while being read."""
    not_raised: list[str] = field(default_factory=list)
    """Modes that the company called fine or retired, whose detectors did not run."""
    by_mode: Counter[str] = field(default_factory=Counter)


def review(
    store: Store,
    catalogue: ToolCatalogue,
    detectors: Sequence[Detector],
    report: ReviewReport | None = None,
    crew: Crew | None = None,
) -> ReviewReport:
    """Pass an empty `report` to watch it fill."""
    report = report or ReviewReport()
    # A detector's mode may since have been renamed, merged, retired or called fine.
    modes = [store.modes.find(detector.mode.name) or detector.mode for detector in detectors]
    raised = [
        (detector, mode) for detector, mode in zip(detectors, modes, strict=True) if mode.is_raised
    ]
    report.not_raised = sorted({mode.name for mode in modes if not mode.is_raised})
    work = Detecting([detector for detector, _ in raised], catalogue)
    with closing((crew or Alone()).map(work, store.conversations.batches())) as batches:
        for batch in batches:
            found = [
                Found(f"detector:{detector.name}", detector.mode, marks)
                for detector, marks in zip(work.detectors, batch.marks, strict=True)
            ]
            new, withdrawn, changed, mistakes = store.findings.replace(found, batch.stamps)
            report.new += new
            report.withdrawn += withdrawn
            report.by_mode.update(mode for _, _, mode in mistakes)
            report.conversations += len(batch.stamps) - len(changed)
            report.flagged += len({id for id, _, _ in mistakes})
            report.changed += len(changed)
    return report
