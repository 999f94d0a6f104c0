"""Running detectors over the store, a batch at a time: on workers, or with a model as reader."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from mulligan.core import language
from mulligan.core.progress import Progress, Status
from mulligan.core.tools import ToolKind
from mulligan.core.tools.catalogue import ToolCatalogue
from mulligan.review.detectors import Detector, examine
from mulligan.review.detectors.reading import Undecided
from mulligan.review.result import ReaderReport, ReviewResult
from mulligan.review.selection import may_spread
from mulligan.settings import Settings
from mulligan.store import Store
from mulligan.store.conversations.batches import Batch
from mulligan.store.findings import Found
from mulligan.workers.crew import ALONE, Crew


class _Examined(NamedTuple):
    """One detector's work on a batch."""

    found: Found
    doubts: dict[str, set[Undecided]]
    """By conversation."""


def _detect(
    detectors: Sequence[Detector], catalogue: ToolCatalogue, batch: Batch
) -> tuple[list[_Examined], dict[str, int]]:
    """What each detector found, and the stamp of every conversation that was read."""
    done = [_Examined(Found(f"detector:{each.name}", each.mode, {}), {}) for each in detectors]
    stamps = {}
    for conversation, stamp in zip(batch, batch.stamps(), strict=True):
        stamps[conversation.id] = stamp
        tools = catalogue.tools_of(conversation)
        for detector, theirs in zip(detectors, done, strict=True):
            marks, doubts = examine(detector, conversation, tools)
            if marks:
                theirs.found.marks[conversation.id] = marks
            if doubts:
                theirs.doubts[conversation.id] = doubts
    return done, stamps


class _Tally:
    """Stores each batch's findings, and counts."""

    def __init__(self, store: Store, detectors: Sequence[Detector]) -> None:
        self._store, self._total = store, store.conversations.count()
        # A detector's mode may since have been renamed, merged, retired or called fine.
        self._modes = [store.modes.find(each.mode.name) or each.mode for each in detectors]
        self.raised = [d for d, mode in zip(detectors, self._modes, strict=True) if mode.is_raised]
        self._names = [mode.name for mode in self._modes if mode.is_raised]
        self._counts, self._undecided = Counter[str](), Counter[str]()
        self._by_mode = Counter(dict.fromkeys(self._names, 0))
        self._causes: set[Undecided] = set()

    def status(self) -> Status:
        return Status(self._counts["conversations"], self._total, "conversations read")

    def add(self, done: list[_Examined], stamps: dict[str, int], *, unread: bool = False) -> None:
        """Where texts were left `unread`, what is undecided for now loses no earlier finding."""
        found = [f._replace(unfinished=frozenset(doubts)) if unread else f for f, doubts in done]
        new, withdrawn, changed, mistakes = self._store.findings.replace(found, stamps)
        undecided = {
            (id, mode)
            for mode, each in zip(self._names, done, strict=True)
            for id in each.doubts.keys() - changed
        }
        self._causes.update(*(causes for each in done for causes in each.doubts.values()))
        self._undecided.update(mode for _, mode in undecided)
        self._by_mode.update(mode for _, _, mode in mistakes)
        self._counts.update(
            conversations=len(stamps) - len(changed),
            flagged=len({id for id, _, _ in mistakes}),
            undecided=len({id for id, _ in undecided}),
            new=new,
            withdrawn=withdrawn,
            changed=len(changed),
        )

    def result(self, catalogue: ToolCatalogue, reader: ReaderReport | None = None) -> ReviewResult:
        called = sorted(catalogue.usage) if Undecided.TOOL_KIND in self._causes else []
        return ReviewResult(
            **dict[str, Any](self._counts),
            not_raised=sorted({mode.name for mode in self._modes if not mode.is_raised}),
            by_mode=_commonest_first(self._by_mode),
            undecided_by_mode=_commonest_first(self._undecided),
            unsure_tools=[name for name in called if catalogue.tool(name).unsure],
            reader=reader,
        )


def _commonest_first(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda each: (-each[1], each[0])))


def review(
    store: Store,
    catalogue: ToolCatalogue,
    detectors: Sequence[Detector],
    progress: Progress | None = None,
    crew: Crew | None = None,
) -> ReviewResult:
    tally = _Tally(store, detectors)
    if progress:
        progress.status = tally.status
    work = partial(_detect, tally.raised, catalogue)
    with closing((crew or ALONE).map(work, store.conversations.batches())) as batches:
        for done, stamps in batches:
            tally.add(done, stamps)
    return tally.result(catalogue)


async def review_with_reader(
    store: Store,
    settings: Settings,
    detectors: Sequence[Detector],
    progress: Progress,
    *,
    budget: float | None,
    concurrency: int,
) -> ReviewResult:
    """The settings' reader first settles the unsure tools, then reads what the detectors ask."""
    from mulligan.models.hub import Models
    from mulligan.models.words import Words

    assert settings.models.reader
    tally, report = _Tally(store, detectors), ReaderReport(settings.models.reader)
    # Reading runs a detector several times, and a team's own code may not bear that.
    own = [each for each in tally.raised if not may_spread([each], asked=False)]
    repeatable = [each for each in tally.raised if each not in own]
    async with Models(settings, budget=budget) as models:
        progress.status = lambda: replace(tally.status(), usage=models.usage)
        words = Words(await models.open(report.model, cache=True), at_once=concurrency)
        guessed = replace(store.tools.catalogue(settings.tools), model_kinds={})
        store.tools.keep_model_kinds(kinds := await words.settled(partial(_kinds, guessed)))
        catalogue = store.tools.catalogue(settings.tools)
        for batch in store.conversations.batches():
            before = words.unread
            read, stamps = await words.settled(partial(_detect, repeatable, catalogue, batch))
            read += _detect(own, catalogue, batch)[0] if own else []
            by_name = dict(zip((each.name for each in repeatable + own), read, strict=True))
            done = [by_name[each.name] for each in tally.raised]
            tally.add(done, stamps, unread=words.unread > before)
            words.forget()
    for note in words.notes:
        progress.on_note(note)
    report.tools_settled, report.usage = len(kinds), models.usage
    report.unread, report.budget_spent = words.unread, words.budget_spent
    return tally.result(catalogue, report)


def _kinds(catalogue: ToolCatalogue) -> dict[str, ToolKind]:
    """Of the unsure tools, those that the current reader can tell."""
    unsure = [tool for tool in map(catalogue.tool, catalogue.names) if tool.unsure]
    reads = {tool.name: language.tool(tool.name, tool.description).has("read") for tool in unsure}
    return {name: "read" if read else "write" for name, read in reads.items() if read is not None}
