"""Request and response bodies of any provider or framework."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from mulligan.core.tools import ToolDefinition
from mulligan.ingest.events import Event


@dataclass
class Body:
    """What one side of a model call holds."""

    events: list[Event] = field(default_factory=list)
    instructions: str = ""
    """The system prompt, if it is not among the events."""
    tools: list[ToolDefinition] = field(default_factory=list)
    model: str | None = None
    time: datetime | None = None
    id: str | None = None
    """A response's own id."""
    previous: str | None = None
    """The response or server-side conversation whose history this request leaves out."""


def request_of(value: Any) -> Body:
    raise NotImplementedError


def response_of(value: Any) -> Body:
    raise NotImplementedError
