"""Reading logs with no workspace."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from mulligan.core.conversation import Conversation
from mulligan.core.conversation.mapping import LogMapping
from mulligan.core.data import problems, refusal
from mulligan.core.errors import MulliganError
from mulligan.core.progress import Note
from mulligan.core.wording import counted
from mulligan.ingest.detection import all_read, recognise
from mulligan.ingest.importer import Importer
from mulligan.ingest.mappings.reader import MappedReader
from mulligan.ingest.reader import Reader
from mulligan.ingest.report import Imported
from mulligan.settings import Misread, Settings, load_settings
from mulligan.store import Store, scratch_store


def read(
    *paths: str | Path,
    strict: bool = True,
    mapping: str | LogMapping | dict[str, Any] | None = None,
) -> Iterator[Conversation]:
    """The conversations in log files or folders, merged as an import merges them.

    A record that cannot be read raises `MulliganError` or, without `strict`, is passed over.
    What an import would warn of is a `UserWarning`. `mapping` reads a format of your own, and
    may be the name of one in the settings.
    """
    settings = load_settings()
    own = [partial(MappedReader, _mapping(mapping, settings))] if mapping is not None else []
    with _imported(paths, strict, own, settings.misread) as (store, report):
        _warn(report)
        yield from store.conversations


@contextmanager
def store_of(
    paths: Iterable[str | Path], misread: Misread, *, strict: bool = True
) -> Iterator[Store]:
    """Some logs in a store that is thrown away."""
    with _imported(paths, strict, [], misread) as (store, _):
        yield store


def _mapping(given: str | LogMapping | dict[str, Any], settings: Settings) -> LogMapping:
    if isinstance(given, str):
        return settings.mapping_named(given)
    try:
        return LogMapping.model_validate(given)
    except ValidationError as error:
        advice = "docs/guides/importing.md lists its lines."
        raise refusal(problems(error), where="mapping", advice=advice) from None


@contextmanager
def _imported(
    paths: Iterable[str | Path],
    strict: bool,
    own: Sequence[Callable[[], Reader]],
    misread: Misread,
) -> Iterator[tuple[Store, Imported]]:
    # The last record may extend the first conversation, so they wait on disk and not in memory.
    with scratch_store() as store:
        importer = Importer(store, Settings(misread=misread))
        importer.add(all_read(recognise(paths, own, Counter())))
        importer.assemble()
        if strict and (rejected := importer.report.rejected):
            raise MulliganError(
                rejected[0].reason, where=f"{rejected[0].file}, {rejected[0].where}"
            )
        yield store, importer.report.result()


def _warn(report: Imported) -> None:
    notes = [*report.warnings]
    if count := report.rejected_count:
        text = f"{counted(count, 'record')} passed over, the first being {report.rejected[0]}"
        notes.append(Note(text=text))
    for note in notes:
        warnings.warn(str(note), stacklevel=3)
