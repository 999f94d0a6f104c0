"""Storing labels as findings, for reviewers and annotators to be measured against."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path

from mulligan.core.conversation import Conversation
from mulligan.core.data import Data
from mulligan.core.findings import (
    NO_STEP,
    OTHER,
    FailureMode,
    Finding,
    Mark,
    Review,
    Sample,
    name_key,
)
from mulligan.ingest.labels.formats import Label, LabelReader
from mulligan.ingest.logs import store_of
from mulligan.records import files_in
from mulligan.records.record import Notice, Record, Rejected
from mulligan.settings import Misread
from mulligan.store import Store

ONLY_FAILURES = (
    "Every conversation of this random sample has a failure. "
    "List those with none too, or its rates will be too high."
)


class LabelReport(Data):
    names: list[str]
    random: bool
    """They are a random sample, so they correct rates."""
    conversations: int
    without_failure: int
    labels: int
    without_step: int
    """Labels on a whole conversation."""
    new: int
    withdrawn: int
    """Earlier labels of these conversations that the files no longer hold."""
    at_fault: dict[str, int]
    rejected: list[Rejected]
    warnings: list[str]

    @property
    def exit_code(self) -> int:
        return 0 if not self.rejected else 1 if self.conversations else 2


def import_labels(
    store: Store,
    paths: Iterable[str | Path],
    name: str | None = None,
    runs: Path | None = None,
    *,
    random: bool = False,
) -> LabelReport:
    """Store the labels in some files, in place of the set's earlier ones on those conversations."""
    reader = LabelReader(store, _conversations_in(runs) if runs else None)
    found: dict[tuple[str, str], list[Label]] = defaultdict(list)
    problems = list(_gather(reader, paths, name, found))
    reviews = {(review.by, review.conversation): review for review in store.findings.reviews()}
    known: dict[str, FailureMode] = {}

    @cache
    def mode_named(name: str) -> FailureMode:
        """A new mode keeps the first of its spellings."""
        new = FailureMode(name=" ".join(name.split()) or OTHER)
        return store.modes.find(new.name) or known.setdefault(name_key(new.name), new)

    earlier: dict[tuple[str, str], list[Finding]] = defaultdict(list)
    for name in {name for name, _ in found}:
        for finding in store.findings.by(f"labels:{name}"):
            earlier[name, finding.conversation].append(finding)
    marks: list[Mark] = []
    filings = []
    new = withdrawn = 0
    sample: Sample = "random" if random else "all"
    for (name, id), labels in found.items():
        review = Review(conversation=id, by=f"labels:{name}", steps=labels[0].steps, sample=sample)
        stored = {(each.step, each.mode): each for each in earlier[name, id]}
        wanted, before = _filed(labels, stored.values(), mode_named)
        gone = [old for old in stored.values() if old not in before and not old.dismissed]
        same = all(
            place in stored and all(getattr(stored[place], key) == value for key, value in mark)
            for place, mark in wanted.items()
        )
        if (
            gone
            or not same
            or (review.by, id) not in reviews
            or reviews[review.by, id].steps != review.steps
        ):
            places = sorted(wanted, key=lambda place: place[0])
            filings.append((review, [(wanted[p], mode_named(p[1])) for p in places]))
        elif reviews[review.by, id].sample != sample:
            # It was not read again, so it still says nothing of modes that were named since.
            store.findings.redraw(review, sample)
        marks += wanted.values()
        new += len(wanted) - len(before)
        withdrawn += len(gone)
    store.findings.file_reviews(filings)
    if random and found and all(labels[0].mark for labels in found.values()):
        problems.append(Notice(ONLY_FAILURES))
    return LabelReport(
        names=sorted({name for name, _ in found}),
        random=random,
        conversations=len(found),
        without_failure=sum(not labels[0].mark for labels in found.values()),
        labels=len(marks),
        without_step=sum(mark.step == NO_STEP for mark in marks),
        new=new,
        withdrawn=withdrawn,
        at_fault=Counter(mark.at_fault for mark in marks),
        rejected=[each for each in problems if isinstance(each, Rejected)],
        warnings=[each.text for each in problems if isinstance(each, Notice)],
    )


def _gather(
    reader: LabelReader,
    paths: Iterable[str | Path],
    name: str | None,
    found: dict[tuple[str, str], list[Label]],
) -> Iterator[Rejected | Notice]:
    """Add the files' labels to `found`, by set and conversation, and give what is no label."""
    for record in (record for file in files_in(paths) for record in file.records()):
        if not isinstance(record, Record):
            yield record
            continue
        for item in reader.read(record):
            if not isinstance(item, Label):
                yield item
                continue
            earlier = found[name or item.name, item.conversation]
            if conflict := _conflict(item.mark, [each.mark for each in earlier]):
                yield record.rejected(conflict)
            else:
                earlier.append(item)


def _conflict(mark: Mark | None, earlier: list[Mark | None]) -> str:
    for other in earlier:
        if (mark is None) != (other is None):
            return "one row says that its conversation has no failure, another marks one"
        if mark and other and mark.step == other.step and mark.at_fault != other.at_fault:
            if mark.step != NO_STEP:
                return f"an earlier label blames the {other.at_fault} for step {mark.step}"
            if name_key(mark.label) == name_key(other.label):
                return f"an earlier label of this mode blames the {other.at_fault}"
    return ""


def _filed(
    labels: list[Label], stored: Iterable[Finding], mode_named: Callable[[str], FailureMode]
) -> tuple[dict[tuple[int, str], Mark], list[Finding]]:
    """One mark for each step and mode, and the stored findings that these carry on."""
    olds = {(each.step, mode_named(each.label).name): each for each in stored}
    wanted: dict[tuple[int, str], Mark] = {}
    before = {}
    for mark in filter(None, (label.mark for label in labels)):
        place = mark.step, mode_named(mark.label).name
        if old := olds.get(place):
            # A label keeps the failure mode that it was filed under since.
            place = place if old.mode == OTHER else (mark.step, old.mode)
            before[place] = old
        first = wanted.setdefault(place, mark)
        if f"; {mark.reason}; " not in f"; {first.reason}; ":
            wanted[place] = first.model_copy(update={"reason": f"{first.reason}; {mark.reason}"})
    return wanted, list(before.values())


def _conversations_in(log: str | Path) -> list[Conversation]:
    with store_of([log], Misread()) as store:
        return list(store.conversations)
