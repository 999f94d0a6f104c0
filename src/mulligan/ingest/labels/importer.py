"""Storing step labels as findings, for reviewers to be measured against."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from mulligan.core.findings import OTHER, FailureMode, Mark, Review
from mulligan.ingest.labels.formats import Label, LabelReader
from mulligan.ingest.logs import read
from mulligan.records import files_in
from mulligan.records.record import Notice, Record, Rejected, Unreadable
from mulligan.store import Store


@dataclass
class LabelReport:
    names: list[str] = field(default_factory=list)
    conversations: int = 0
    without_failure: int = 0
    labels: int = 0
    new: int = 0
    withdrawn: int = 0
    """Earlier labels of these conversations that the files no longer hold."""
    at_fault: Counter[str] = field(default_factory=Counter)
    rejected: list[Rejected] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass
class _Labelled:
    """What one set says of one conversation."""

    steps: int
    marks: dict[int, Mark] = field(default_factory=dict)
    clean: bool = False

    def add(self, mark: Mark | None) -> None:
        if self.marks if mark is None else self.clean:
            raise Unreadable("one row says that its conversation has no failure, another marks one")
        if mark is None:
            self.clean = True
            return
        earlier = self.marks.get(mark.step, mark)
        if earlier.at_fault != mark.at_fault:
            raise Unreadable(f"an earlier label blames the {earlier.at_fault} for step {mark.step}")
        self.marks[mark.step] = earlier.model_copy(
            update={
                "reason": _joined(earlier.reason, mark.reason),
                "label": _joined(earlier.label, mark.label),
            }
        )


def import_labels(
    store: Store, paths: Iterable[str | Path], name: str | None = None, runs: Path | None = None
) -> LabelReport:
    """Store the labels in some files, in place of the set's earlier ones on those conversations."""
    report = LabelReport()
    reader = LabelReader(store, list(read(runs)) if runs else None)
    found: dict[tuple[str, str], _Labelled] = {}
    for file in files_in(paths):
        for record in file.records():
            if not isinstance(record, Record):
                _note(report, record)
                continue
            for item in reader.read(record):
                if not isinstance(item, Label):
                    _note(report, item)
                    continue
                key = (name or item.name, item.conversation)
                try:
                    found.setdefault(key, _Labelled(item.steps)).add(item.mark)
                except Unreadable as error:
                    report.rejected.append(record.rejected(str(error)))
    report.names = sorted({name for name, _ in found})
    reviews = {(review.by, review.conversation): review for review in store.findings.reviews()}
    for (name, id), labelled in found.items():
        review = Review(conversation=id, by=f"labels:{name}", steps=labelled.steps)
        _store(store, review, labelled.marks, reviews.get((review.by, id)) == review, report)
    return report


def _store(
    store: Store, review: Review, marks: dict[int, Mark], filed: bool, report: LabelReport
) -> None:
    theirs = store.findings.listed(conversation=review.conversation, dismissed=True)
    stored = {finding.step: finding for finding in theirs if finding.by == review.by}
    gone = [step for step, old in stored.items() if step not in marks and not old.dismissed]
    # A label keeps the failure mode that it was filed under since.
    modes = {step: stored[step].mode if step in stored else OTHER for step in marks}
    same = all(
        step in stored and all(getattr(stored[step], key) == value for key, value in mark)
        for step, mark in marks.items()
    )
    if gone or not (filed and same):
        known = {name: store.modes.find(name) or FailureMode(name=name) for name in modes.values()}
        store.findings.file_review(review, [(marks[s], known[modes[s]]) for s in sorted(marks)])
    report.conversations += 1
    report.without_failure += not marks
    report.labels += len(marks)
    report.new += len(marks.keys() - stored.keys())
    report.withdrawn += len(gone)
    report.at_fault.update(mark.at_fault for mark in marks.values())


def _note(report: LabelReport, item: Rejected | Notice) -> None:
    if isinstance(item, Rejected):
        report.rejected.append(item)
    else:
        report.warnings.append(item.text)


def _joined(earlier: str, later: str) -> str:
    return (
        earlier if f"; {later}; " in f"; {earlier}; " else "; ".join(filter(None, [earlier, later]))
    )
