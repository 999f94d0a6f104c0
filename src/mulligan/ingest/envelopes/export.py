"""What `mulligan conversations export` writes."""

from collections.abc import Iterator
from typing import Any

from mulligan.core.conversation import Conversation
from mulligan.ingest.records import Record


class Export:
    name = "Mulligan export"

    def accepts(self, value: Any) -> bool:
        steps = value.get("steps") if isinstance(value, dict) and "id" in value else None
        return isinstance(steps, list) and any(isinstance(s, dict) and "kind" in s for s in steps)

    def read(self, record: Record) -> Iterator[Conversation]:
        yield Conversation.model_validate({"source": record.file} | record.value)
