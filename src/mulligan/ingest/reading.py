"""Reading log files from end to end."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from pydantic import ValidationError

from mulligan.core.conversation import Conversation
from mulligan.core.data import problems
from mulligan.core.errors import MulliganError
from mulligan.files import encoding_of, file_error
from mulligan.ingest.containers.json_values import json_records
from mulligan.ingest.dialects import is_message
from mulligan.ingest.envelopes import BUILT_IN
from mulligan.ingest.records import Record, Rejected


def read(*paths: str | Path) -> Iterator[Conversation]:
    """The conversations in log files. A record that cannot be read raises `MulliganError`."""
    for item in read_all(map(Path, paths)):
        if isinstance(item, Rejected):
            raise MulliganError(item.reason, where=f"{item.file}, {item.where}")
        yield item


def read_all(paths: Iterable[Path]) -> Iterator[Conversation | Rejected]:
    for path in paths:
        try:
            with path.open("rb") as raw:
                encoding = encoding_of(raw.read(8))
            with path.open(encoding=encoding, errors="surrogateescape") as text:
                for record in _gather_messages(json_records(text, str(path))):
                    yield from [record] if isinstance(record, Rejected) else _read_record(record)
        except OSError as error:
            raise file_error(error, path) from None


def _gather_messages(records: Iterable[Record | Rejected]) -> Iterator[Record | Rejected]:
    def group(record: Record | Rejected) -> int | None:
        return record.group if isinstance(record, Record) and is_message(record.value) else None

    for key, run in groupby(records, group):
        if key is None:
            yield from run
        else:
            messages = [record for record in run if isinstance(record, Record)]
            yield replace(messages[0], value=[message.value for message in messages])


def _read_record(record: Record) -> Iterator[Conversation | Rejected]:
    reader = next((reader for reader in BUILT_IN if reader.accepts(record.value)), None)
    try:
        yield from reader.read(record) if reader else [record.rejected("no known format")]
    except ValidationError as error:
        yield record.rejected("; ".join(problems(error)[:3]))
    except (ValueError, TypeError, AttributeError) as error:
        yield record.rejected(str(error))
