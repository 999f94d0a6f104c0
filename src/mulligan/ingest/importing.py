"""Putting what was read into the store."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from mulligan.core.conversation import Conversation
from mulligan.core.tools import ToolDefinition
from mulligan.ingest.records import Rejected
from mulligan.store import Store


@dataclass
class ImportReport:
    added: int = 0
    duplicates: int = 0
    rejected: list[Rejected] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def import_conversations(
    store: Store, items: Iterable[Conversation | Rejected], tools: Sequence[ToolDefinition] = ()
) -> ImportReport:
    report = ImportReport()
    with store.conversations.writer() as writer:
        for item in items:
            if isinstance(item, Rejected):
                report.rejected.append(item)
                continue
            if not item.tools:
                item = item.model_copy(update={"tools": list(tools)})
            if writer.get(item.id):
                report.duplicates += 1
            else:
                writer.add(item)
                report.added += 1
    return report
