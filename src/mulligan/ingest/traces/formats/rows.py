"""What the formats share: one span a row, alone or in a wrapper."""

from collections.abc import Iterable, Iterator
from typing import Any

from mulligan.ingest.reader import BROKEN, Item, reason_for
from mulligan.records.record import Record, Unreadable

_ROWS_TRIED = 5


class RowReader:
    """A reader that rejects a broken row alone."""

    wrappers: tuple[str, ...] = ("spans", "data")
    """The keys under which a record may list its rows."""
    noun = "span"

    def is_row(self, row: dict[str, Any]) -> bool:
        raise NotImplementedError

    def read_row(self, row: dict[str, Any], record: Record) -> Iterable[Item]:
        raise NotImplementedError

    def rows_in(self, value: Any) -> list[Any]:
        if isinstance(value, dict):
            for key in self.wrappers:
                if isinstance(rows := value.get(key), list):
                    return rows
        return value if isinstance(value, list) else []

    def accepts(self, value: Any) -> bool:
        if isinstance(value, dict) and self.is_row(value):
            return True
        rows = self.rows_in(value)[:_ROWS_TRIED]
        return bool(rows) and any(isinstance(row, dict) and self.is_row(row) for row in rows)

    def read(self, record: Record) -> Iterator[Item]:
        value = record.value
        if isinstance(value, dict) and self.is_row(value):
            yield from self._guarded(value, record)
        else:
            yield from self.read_rows(self.rows_in(value), record, self.noun)

    def read_rows(self, rows: list[Any], record: Record, noun: str) -> Iterator[Item]:
        for number, row in enumerate(rows, start=1):
            where = f"{record.where}, {noun} {number}"
            yield from self._guarded(row, Record(row, record.file, where, record.group))

    def _guarded(self, row: Any, record: Record) -> Iterator[Item]:
        try:
            if not isinstance(row, dict):
                raise Unreadable("it is not an object")
            yield from self.read_row(row, record)
        except BROKEN as error:
            yield record.rejected(reason_for(error))
