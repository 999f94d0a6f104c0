"""Live spans: committed at once, and assembled into conversations in the background."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress

from mulligan.core.errors import MulliganError, describe
from mulligan.ingest.importer import Importer
from mulligan.ingest.report import ImportReport
from mulligan.ingest.traces.spans import Span
from mulligan.records.record import Rejected

RETRY_SECONDS = 2
_GATHER_SECONDS = 0.2
_REMEMBERED_WARNINGS = 1000
# What else a conversation lacks is mostly still on its way.
_SET_BY_THE_SENDER = ("content", "truncated")


class Intake:
    """Each job gets a new importer: one is for one thread, and its report only ever grows."""

    def __init__(
        self,
        new_importer: Callable[[], Importer],
        show: Callable[[ImportReport], None],
        warn: Callable[[str], None],
    ) -> None:
        self._new_importer = new_importer
        self._show = show
        self._warn = warn
        self._warned: set[str] = set()
        self._due = asyncio.Event()
        self._stopping = asyncio.Event()
        # Requests queue here in order. Assembly does not: the store gives them turns with it.
        self._turn = asyncio.Lock()

    async def add(self, spans: Sequence[Span]) -> list[Rejected]:
        """Returns once `spans` would survive a kill, with those that could not be stored."""
        if not spans:
            return []
        async with self._turn:
            report = await asyncio.to_thread(self._add, spans)
        self._due.set()
        return report.rejected

    def warn(self, text: str) -> None:
        """Say `text` once, since a sender repeats its mistake with every batch."""
        if text not in self._warned:
            if len(self._warned) >= _REMEMBERED_WARNINGS:
                self._warned.clear()
            self._warned.add(text)
            self._warn(text)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Assembles what an earlier process left, then what arrives, and last what remains."""
        self._due.set()
        assembling = asyncio.create_task(self._keep_assembling())
        try:
            yield
        finally:
            self._stopping.set()
            self._due.set()
            await assembling

    async def _keep_assembling(self) -> None:
        last = False
        while not last:
            await self._due.wait()
            await self._pause(_GATHER_SECONDS)
            self._due.clear()
            last = self._stopping.is_set()
            try:
                report = await asyncio.to_thread(self._assemble)
            except Exception as error:  # The spans are safe, and more must still be received.
                self.warn(f"spans are stored, but are not yet conversations: {explain(error)}")
                await self._pause(RETRY_SECONDS)
                self._due.set()
                continue
            for problem in (*report.rejected, *report.warnings):
                self.warn(str(problem))
            for missing in report.missing:
                if missing["what"] in _SET_BY_THE_SENDER:
                    self.warn(f"a conversation so far lacks {missing['lack']}. {missing['advice']}")
            self._show(report)

    def _add(self, spans: Sequence[Span]) -> ImportReport:
        importer = self._new_importer()
        importer.add(spans)
        return importer.report

    def _assemble(self) -> ImportReport:
        importer = self._new_importer()
        importer.assemble()
        return importer.report

    async def _pause(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), seconds)


def explain(error: Exception) -> str:
    return error.problem if isinstance(error, MulliganError) else describe(error)
