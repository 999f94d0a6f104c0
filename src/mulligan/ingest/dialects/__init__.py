"""Messages → events."""

from typing import Any

from mulligan.ingest.dialects import openai_chat
from mulligan.ingest.events import Event
from mulligan.ingest.records import Unreadable


def is_message(value: Any) -> bool:
    return isinstance(value, dict) and "role" in value


def events_of(messages: Any) -> list[Event]:
    """The events in a list of messages."""
    if not isinstance(messages, list):
        raise Unreadable("its messages are not a list")
    events: list[Event] = []
    for number, message in enumerate(messages, start=1):
        try:
            if not is_message(message):
                raise Unreadable('it is not an object with a "role"')
            events.extend(openai_chat.events(message))
        except Unreadable as error:
            raise Unreadable(f"message {number}: {error}") from None
    return events
