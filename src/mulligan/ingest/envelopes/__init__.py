"""Records → conversations."""

from collections.abc import Iterable
from typing import Any, Protocol

from mulligan.core.conversation import Conversation
from mulligan.ingest.envelopes.export import Export
from mulligan.ingest.envelopes.message_list import MessageList
from mulligan.ingest.envelopes.tau2 import Tau2Results
from mulligan.ingest.records import Record, Rejected


class Reader(Protocol):
    def accepts(self, value: Any) -> bool: ...

    def read(self, record: Record) -> Iterable[Conversation | Rejected]: ...


BUILT_IN: tuple[Reader, ...] = (Export(), Tau2Results(), MessageList())
