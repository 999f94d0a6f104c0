"""Handing each record of a file to the reader that recognises it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from mulligan.core.conversation import Conversation
from mulligan.core.data import problems
from mulligan.core.errors import MulliganError, describe
from mulligan.core.jsontext import dumps, loads, unwrap
from mulligan.core.wording import listed, shorten
from mulligan.ingest import envelopes, traces
from mulligan.ingest.containers import LogFile, files_in
from mulligan.ingest.reader import GatheringReader, Item, Reader
from mulligan.ingest.recorder.reader import RecorderLog
from mulligan.ingest.records import Notice, Record, Rejected, Unreadable
from mulligan.ingest.times import unreadable_times
from mulligan.plugins import load_plugin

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


def read_items(
    paths: Iterable[str | Path],
    own: Sequence[Callable[[], Reader]] = (),
    formats: Counter[str] | None = None,
) -> Iterator[Item]:
    """Everything in some logs. `own` readers are asked first; `formats` counts who read what."""
    for file in files_in(paths):
        with unreadable_times() as times:
            yield from _FileReading(own, Counter() if formats is None else formats).items(file)
        if times:
            yield Notice(
                f'{file.name}: times such as "{shorten(str(times[0]), 40)}" are ambiguous or '
                "unreadable, so they are left unknown. Write them as 2026-01-31T09:00:00Z."
            )


def own_reader(reference: str) -> Callable[[], Reader]:
    """`--reader module:name`: a reader class, or a function that reshapes one record."""
    found = load_plugin(reference)
    if hasattr(found, "accepts") and hasattr(found, "read"):
        return found if isinstance(found, type) else lambda: found
    if not callable(found):
        raise MulliganError(
            "it is neither a function nor a class with accepts and read.",
            where=reference,
            advice="docs/importing.md shows both.",
        )
    return lambda: _FunctionReader(reference, found)


class _FunctionReader:
    def __init__(self, name: str, function: Callable[[Any], Any]) -> None:
        self.name = name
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
        self._formats = formats

    def items(self, file: LogFile) -> Iterator[Item]:
        for record in file.records():
            yield from self._read(record, self._readers) if isinstance(record, Record) else [record]
        end = Record(None, file.name, "the end")
        for reader in self._readers:
            if isinstance(reader, GatheringReader):
                yield from self._guarded(end, reader.finish)

    def _read(self, record: Record, readers: list[Reader]) -> Iterator[Item]:
        record = _with_cells_opened(record)

        def read() -> Iterable[Item]:
            for reader in readers:
                if reader.accepts(record.value):
                    self._formats[getattr(reader, "name", type(reader).__name__)] += 1
                    return reader.read(record)
            raise Unreadable(_unknown(record.value))

        return self._guarded(record, read)

    def _guarded(self, record: Record, read: Callable[[], Iterable[Any]]) -> Iterator[Item]:
        """Whatever goes wrong with one record, the others are still read."""
        try:
            for item in read():
                if isinstance(item, dict | list):  # A user's reader may give any known format.
                    yield from self._read(replace(record, value=loads(dumps(item))), self._built_in)
                elif isinstance(item, Conversation):
                    yield _storable(item, record)
                elif isinstance(item, Item):
                    yield item
                else:
                    raise Unreadable(f"the reader gave a {type(item).__name__}")
        except ValidationError as error:
            yield record.rejected("; ".join(problems(error)[:3]))
        except Unreadable as error:
            yield record.rejected(str(error))
        except Exception as error:
            yield record.rejected(
                f"it is not laid out as expected ({shorten(describe(error), 200)})"
            )


def _with_cells_opened(record: Record) -> Record:
    """In a table, the parts that make up a format are JSON in cells. Other text stays text."""
    row = record.value
    if not isinstance(row, dict):
        return record
    opened = {key: unwrap(row[key]) for key in _STRUCTURE if isinstance(row.get(key), str)}
    return replace(record, value=row | opened) if opened else record


def _storable(conversation: Conversation, record: Record) -> Conversation | Rejected:
    outcome = conversation.outcome
    if outcome and abs(outcome.trial or 0) >= 2**63:
        return record.rejected("its trial number is too large")
    if len(conversation.id) > 500:
        return record.rejected("its id is longer than 500 characters")
    return conversation.model_copy(update={"source": conversation.source or record.file})


def _unknown(value: Any) -> str:
    if isinstance(value, dict):
        keys = listed(f'"{shorten(key, 30)}"' for key in list(value)[:8])
        seen = f"an object with the keys {keys}" if value else "an empty object"
    else:
        seen = f"the value {shorten(dumps(value), 60)}"
    return f"no known format: it is {seen}. For a format of your own, use --reader module:name"
