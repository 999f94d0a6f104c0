"""The protocol that built-in readers and a user's own both follow."""

from collections.abc import Iterable
from typing import Any, Protocol, runtime_checkable

from mulligan.core.conversation import Conversation
from mulligan.ingest.traces.spans import Span
from mulligan.records.record import Notice, Record, Rejected

Item = Conversation | Span | Rejected | Notice
"""What a reader gives. A conversation whose log has no id for it has the id ""."""


class Reader(Protocol):
    """Reads one envelope. Each file gets a new instance, so a reader may keep state."""

    name: str
    """The format, as the import report names it."""

    def accepts(self, value: Any) -> bool: ...

    def read(self, record: Record) -> Iterable[Item]:
        """Any exception rejects this record alone; `Unreadable` gives the best message."""
        ...


@runtime_checkable
class GatheringReader(Protocol):
    """A reader that holds records back until it has seen those that belong with them."""

    def finish(self) -> Iterable[Item]:
        """What is still held at the end of the file."""
        ...
