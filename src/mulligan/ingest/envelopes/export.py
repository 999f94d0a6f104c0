"""Mulligan's own export of conversations."""

from collections.abc import Iterator
from typing import Any

from mulligan.core.conversation import Conversation
from mulligan.core.jsontext import unwrap
from mulligan.records.record import Record

_NESTED = ("steps", "outcome", "tools", "tags", "links", "gaps")


class ExportedConversation:
    name = "Mulligan export"

    def accepts(self, value: Any) -> bool:
        if not (isinstance(value, dict) and isinstance(steps := unwrap(value.get("steps")), list)):
            return False
        if not steps:
            return "id" in value and value.keys() <= Conversation.model_fields.keys()
        return any(
            isinstance(step, dict) and "kind" in step and "parts" not in step for step in steps
        )

    def read(self, record: Record) -> Iterator[Conversation]:
        given = {
            key: unwrap(value) if key in _NESTED else value
            for key, value in record.value.items()
            if value is not None  # An empty cell of a table.
        }
        yield Conversation.model_validate({"id": "", "source": record.file} | given)
