"""Handing each record of a file to the reader that recognises it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from mulligan.core.conversation import Conversation, Misreading
from mulligan.core.conversation.times import unreadable_times
from mulligan.core.errors import MulliganError
from mulligan.core.jsontext import dumps, loads, unwrap
from mulligan.core.wording import listed, shorten
from mulligan.ingest import envelopes
from mulligan.ingest.accounting.records import accounted, is_selective, stray_in
from mulligan.ingest.accounting.verdict import marked
from mulligan.ingest.envelopes.rows import conversation_id, with_metadata
from mulligan.ingest.envelopes.shelf import Gatherer
from mulligan.ingest.fields import fields_of
from mulligan.ingest.reader import GatheringReader, Item, Reader, Stray, reason_for
from mulligan.ingest.recorder.reader import RecorderLog
from mulligan.ingest.traces import formats as traces
from mulligan.plugins import load_plugin
from mulligan.records import LogFile, files_in
from mulligan.records.record import Notice, Record, Rejected, Unreadable

T = TypeVar("T")

LONGEST_ID = 500
"""In characters. One of 2,700 bytes would not fit in an index of PostgreSQL."""

BUILT_IN: tuple[Callable[[], Reader], ...] = (RecorderLog, *traces.BUILT_IN, *envelopes.BUILT_IN)
_STRUCTURE = (
    "agent",
    "data",
    "eval",
    "events",
    "info",
    "outcome",
    "samples",
    "simulations",
    "steps",
)


@dataclass(frozen=True)
class Unread:
    """A record whose reader needs no other record, so that any process can read it."""

    reader: Reader
    record: Record
    json: bytes | None = None
    """The record's value. It goes to another process as this, being parsed faster than pickled."""
    logged: Record | None = None
    """What a team's own reader made the record of."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | ({"record": self.record.holding(None)} if self.json else {})

    def items(self) -> Iterator[Item]:
        return _guarded(self.record, self._read)

    def _read(self) -> Iterable[Item]:
        record = self.record
        if self.json and record.value is None:
            record = _with_cells_opened(record.holding(loads(self.json)))
        items = self.reader.read(record)
        if not is_selective(self.reader):
            items = accounted(items, record)
        return accounted(items, self.logged, calls_only=True) if self.logged else items


def read_items(paths: Iterable[str | Path]) -> Iterator[Item]:
    """Everything in some logs."""
    return all_read(recognise(paths, (), Counter()))


def all_read(found: Iterable[Item | Unread]) -> Iterator[Item]:
    for each in found:
        yield from each.items() if isinstance(each, Unread) else [each]


def recognise(
    paths: Iterable[str | Path], own: Sequence[Callable[[], Reader]], formats: Counter[str]
) -> Iterator[Item | Unread]:
    """As `read_items`, but it reads only what must be read in order.

    `own` readers are asked first; `formats` counts whose the records are.
    """
    for file in files_in(paths):
        yield from recognise_file(file, own, formats)


def recognise_file(
    file: LogFile, own: Sequence[Callable[[], Reader]], formats: Counter[str]
) -> Iterator[Item | Unread]:
    return _FileReading(own, formats).items(file)


def own_reader(reference: str) -> Callable[[], Reader]:
    """What `module:name` names: a reader class, or a function that reshapes one record."""
    found = load_plugin(reference)
    if hasattr(found, "accepts") and hasattr(found, "read"):
        return found if isinstance(found, type) else lambda: found
    if not callable(found):
        raise MulliganError(
            "it is neither a function nor a class with accepts and read.",
            where=reference,
            advice="docs/guides/importing.md shows both.",
        )
    return lambda: _FunctionReader(reference, found)


class _FunctionReader:
    def __init__(self, name: str, function: Callable[[Any], Any]) -> None:
        self.name = name
        self.selective = is_selective(function)
        self._function = function

    def accepts(self, value: Any) -> bool:
        return True

    def read(self, record: Record) -> Iterable[Any]:
        found = self._function(record.value)
        return found if isinstance(found, Iterator) else [] if found is None else [found]


class _FileReading:
    def __init__(self, own: Sequence[Callable[[], Reader]], formats: Counter[str]) -> None:
        self._built_in = [make() for make in BUILT_IN]
        self._readers = [*(make() for make in own), *self._built_in]
        self._gathering = [each for each in self._readers if isinstance(each, GatheringReader)]
        self._independent = set(map(id, self._built_in)) - set(map(id, self._gathering))
        self._formats = formats
        self._stray: Misreading | None = None
        """A record that no reader took and that has no id: it belongs with the rows around it."""

    def items(self, file: LogFile) -> Iterator[Item | Unread]:
        for record in file.records():
            yield from self._read(record, self._readers) if isinstance(record, Record) else [record]
        end = Record(None, file.name, "the end")
        for reader in self._gathering:
            yield from self._finish(reader, end)

    def _finish(self, reader: GatheringReader, end: Record) -> Iterator[Item | Unread]:
        return _guarded(end, lambda: self._with_stray(reader, self._known(reader.finish(), end)))

    def _read(self, record: Record, readers: list[Reader]) -> Iterator[Item | Unread]:
        json, record = record.json, _with_cells_opened(record.holding(record.value))

        def read() -> Iterable[Item | Unread]:
            for reader in readers:
                if reader.accepts(record.value):
                    self._formats[getattr(reader, "name", type(reader).__name__)] += 1
                    if id(reader) in self._independent:
                        return [Unread(reader, record, json)]
                    items = self._known(reader.read(record), record)
                    if hasattr(reader, "finish"):  # It accounts for what it has gathered.
                        return self._with_stray(reader, items)
                    return items if is_selective(reader) else self._reshaped(items, record)
            return [Rejected(record.file, record.where, _unknown(record.value), "unknown_format")]

        for item in _guarded(record, read):
            yield item
            if isinstance(item, Rejected) and item.where == record.where:
                yield from self._strays(record, calls_only=item.code != "unknown_format")

    def _reshaped(self, items: Iterable[Item | Unread], record: Record) -> Iterator[Item | Unread]:
        """A team's own reader may well drop messages, such as internal notes, but no calls."""
        given = list(_guarded(record, lambda: items))
        if not given:  # Skipped, or gathered: then a call of it is among the steps.
            yield from self._strays(record, calls_only=True, by_id=True)
        elif len(given) == 1 and isinstance(given[0], Unread):
            yield replace(given[0], logged=record)
        else:
            yield from accounted(all_read(given), record, calls_only=True)

    def _strays(self, record: Record, *, calls_only: bool, by_id: bool = False) -> Iterator[Stray]:
        id = conversation_id(with_metadata(fields_of(record.value)))
        if not id and (by_id or self._stray):
            return
        if (stray := stray_in(record)) and (stray.tool or not calls_only):
            if id:
                yield Stray(id, stray)
            else:
                self._stray = stray

    def _with_stray(self, by: object, items: Iterable[Item | Unread]) -> Iterator[Item | Unread]:
        for item in items:
            stray = self._stray if isinstance(by, Gatherer) else None
            if stray and isinstance(item, Conversation) and not item.id:
                item, self._stray = marked(item, [stray]), None
            yield item

    def _known(self, given: Iterable[Any], record: Record) -> Iterator[Item | Unread]:
        for item in given:
            if isinstance(item, dict | list):  # A user's reader may give any known format.
                yield from self._read(record.holding(loads(dumps(item))), self._built_in)
            elif isinstance(item, Item):
                yield item
            else:
                raise Unreadable(f"the reader gave a {type(item).__name__}")


def _guarded(record: Record, read: Callable[[], Iterable[T]]) -> Iterator[T | Item]:
    """Whatever goes wrong with one record, the others are still read."""
    with unreadable_times() as times:
        try:
            for item in read():
                yield _storable(item, record) if isinstance(item, Conversation) else item
        except Exception as error:
            yield record.rejected(reason_for(error))
    if times:
        yield Notice(
            f'{record.file}: times such as "{shorten(str(times[0]), 40)}" are ambiguous or '
            "unreadable, so they are left unknown. Write them as 2026-01-31T09:00:00Z.",
            topic=f"times in {record.file}",
        )


def _with_cells_opened(record: Record) -> Record:
    """In a table, the parts that make up a format are JSON in cells. Other text stays text."""
    row = record.value
    if not isinstance(row, dict):
        return record
    opened = {key: unwrap(row[key]) for key in _STRUCTURE if isinstance(row.get(key), str)}
    return record.holding(row | opened) if opened else record


def _storable(conversation: Conversation, record: Record) -> Conversation | Rejected:
    outcome = conversation.outcome
    if outcome and abs(outcome.trial or 0) >= 2**63:
        return record.rejected("its trial number is too large")
    if len(conversation.id) > LONGEST_ID:
        return record.rejected(f"its id is longer than {LONGEST_ID} characters")
    if conversation.source:
        return conversation
    return conversation.model_copy(update={"source": record.file})


def _unknown(value: Any) -> str:
    if isinstance(value, dict):
        keys = listed(f'"{shorten(key, 30)}"' for key in list(value)[:8])
        seen = f"an object with the keys {keys}" if value else "an empty object"
    else:
        seen = f"the value {shorten(dumps(value), 60)}"
    return f"no known format: it is {seen}"
