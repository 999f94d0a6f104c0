"""What a worker does with a batch: run the detectors over it."""

from collections.abc import Sequence
from dataclasses import dataclass

from mulligan.core.findings import Mark
from mulligan.core.tools.catalogue import ToolCatalogue
from mulligan.review.detector import Detector
from mulligan.store.conversations.batches import Batch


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
