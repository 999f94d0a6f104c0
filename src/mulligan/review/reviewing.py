"""Running detectors over the store, and marking a step by hand."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from mulligan.core.errors import MulliganError
from mulligan.core.findings import PERSON, FailureMode, Finding, Mark, Wrong
from mulligan.core.tool_catalogue import ToolCatalogue
from mulligan.review.detector import Detector
from mulligan.store import Store


@dataclass
class ReviewReport:
    conversations: int = 0
    flagged: int = 0
    """Conversations with at least one mark."""
    new: int = 0
    withdrawn: int = 0
    """Earlier findings that the detectors no longer make, say after a tool's kind was set."""
    not_raised: list[str] = field(default_factory=list)
    """Modes that the company called fine or retired, whose detectors did not run."""
    by_mode: Counter[str] = field(default_factory=Counter)


def review(
    store: Store,
    catalogue: ToolCatalogue,
    detectors: Sequence[Detector],
    report: ReviewReport | None = None,
) -> ReviewReport:
    """Pass an empty `report` to watch it fill."""
    report = report or ReviewReport()
    # A detector's mode may since have been renamed, merged, retired or called fine.
    modes = [store.modes.find(detector.mode.name) or detector.mode for detector in detectors]
    raised = [
        (detector, mode) for detector, mode in zip(detectors, modes, strict=True) if mode.is_raised
    ]
    report.not_raised = sorted({mode.name for mode in modes if not mode.is_raised})
    for batch in store.conversations.batches():
        tools = {conversation.id: catalogue.tools_of(conversation) for conversation in batch}
        flagged: set[str] = set()
        for detector, mode in raised:
            marks = {each.id: list(detector.detect(each, tools[each.id])) for each in batch}
            by = f"detector:{detector.name}"
            new, withdrawn = store.findings.replace(by, detector.mode, marks)
            report.new += new
            report.withdrawn += withdrawn
            report.by_mode[mode.name] += sum(map(len, marks.values()))
            flagged.update(id for id, some in marks.items() if some)
        report.conversations += len(batch)
        report.flagged += len(flagged)
    return report


def mark_step(
    store: Store,
    conversation_id: str,
    mark: Mark,
    mode_name: str,
    wrong: Wrong | None = None,
    *,
    join: bool = False,
) -> Finding:
    """A person's finding. A failure mode that is new is added. `join` is as in `Findings.add`."""
    conversation = store.conversations.get(conversation_id)
    for step in (mark.step, *mark.evidence):
        if not 1 <= step <= len(conversation.steps):
            raise MulliganError(
                f"there is no step {step}: its steps are 1 to {len(conversation.steps)}.",
                where=f"conversation {conversation.id}",
                advice=f"See them with: mulligan conversations show {conversation.id}",
            )
    if not mode_name.strip() or not mark.reason.strip():
        raise MulliganError("a finding needs a failure mode and a reason.")
    mode = store.modes.find(mode_name) or FailureMode(name=mode_name.strip())
    mode = mode.model_copy(update={"wrong": wrong or mode.wrong})
    return store.findings.add(conversation.id, mark, mode, PERSON, join=join)
