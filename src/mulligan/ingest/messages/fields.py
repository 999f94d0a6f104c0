"""Finding a field however its name is spelled."""

from functools import lru_cache
from typing import Any


@lru_cache(maxsize=4096)
def plain_name(key: str) -> str:
    """`conversation_id`, `conversationId` and `Conversation ID` all give `conversationid`."""
    return "".join(filter(str.isalnum, str(key))).lower()


def by_plain_name(value: dict[str, Any]) -> dict[str, Any]:
    return {plain_name(key): inner for key, inner in value.items()}
