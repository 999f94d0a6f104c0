"""The protocol that built-in detectors and a team's own both follow."""

from collections.abc import Iterable, Mapping
from typing import Protocol

from mulligan.core.conversation import Conversation
from mulligan.core.findings import FailureMode, Mark
from mulligan.core.tools import Tool


class Detector(Protocol):
    """Finds one failure mode in a conversation, without a model."""

    @property
    def name(self) -> str: ...

    @property
    def mode(self) -> FailureMode: ...

    def detect(self, conversation: Conversation, tools: Mapping[str, Tool]) -> Iterable[Mark]:
        """Mark the wrong steps. `tools` has every tool that the conversation calls."""
        ...


def is_hint(detector: Detector) -> bool:
    """Whether it sets `hint = True`: its signal is weak, so it runs only when asked for."""
    return bool(getattr(detector, "hint", False))
