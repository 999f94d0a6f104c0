"""Collecting rows of one message each into conversations."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from mulligan.ingest.envelopes.rows import alone
from mulligan.ingest.envelopes.shelf import Shelf
from mulligan.ingest.reader import Item
from mulligan.records.record import Record


class Gatherer:
    """Rows with an id may lie anywhere in the file. Those without belong with their neighbours."""

    def __init__(self, read: Callable[[str, list[Record]], Iterable[Item]]) -> None:
        self._read = read
        self._by_id: Shelf[Record] = Shelf()
        self._run: list[Record] = []
        self._only_openers = True

    def add(self, record: Record, conversation: str, *, opens: bool = False) -> Iterator[Item]:
        """A row that `opens` starts a conversation, as a system message does."""
        if conversation:
            self._by_id.add(conversation, record)
            return
        if self._run:
            last = self._run[-1]
            moved = (last.group, last.file) != (record.group, record.file)
            if moved or (opens and not self._only_openers):
                yield from self._end_run()
        self._run.append(record)
        self._only_openers &= opens

    def finish(self) -> Iterator[Item]:
        yield from self._end_run()
        for conversation in self._by_id:
            yield from self._items(conversation, self._by_id[conversation])
        self._by_id.clear()

    def _end_run(self) -> list[Item]:
        run, self._run, self._only_openers = self._run, [], True
        return self._items("", run) if run else []

    def _items(self, conversation: str, rows: list[Record]) -> list[Item]:
        return alone(replace(rows[0], value=None), "", self._read, conversation, rows)
