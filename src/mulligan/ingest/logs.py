"""Reading logs with no workspace."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mulligan.core.conversation import Conversation
from mulligan.core.errors import MulliganError
from mulligan.ingest.detection import read_items
from mulligan.ingest.importer import Importer
from mulligan.settings import Settings
from mulligan.store import Store, scratch_store


def read(*paths: str | Path, strict: bool = True) -> Iterator[Conversation]:
    """The conversations in log files or folders, merged as an import merges them.

    A record that cannot be read raises `MulliganError` or, without `strict`, is passed over.
    """
    with store_of(paths, strict=strict) as store:
        yield from store.conversations


@contextmanager
def store_of(paths: Iterable[str | Path], *, strict: bool = True) -> Iterator[Store]:
    """Some logs in a store that is thrown away."""
    # The last record may extend the first conversation, so they wait on disk and not in memory.
    with scratch_store() as store:
        importer = Importer(store, Settings())
        importer.add(read_items(paths))
        importer.assemble()
        if strict and (rejected := importer.report.rejected):
            raise MulliganError(
                rejected[0].reason, where=f"{rejected[0].file}, {rejected[0].where}"
            )
        yield store
