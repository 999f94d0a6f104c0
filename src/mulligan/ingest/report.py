"""What an import understood, and what the conversations lack for a replay."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from mulligan.core.conversation import Conversation, UserStep, agent_calls
from mulligan.core.tool_catalogue import ToolCatalogue
from mulligan.ingest.records import Rejected

MOST_LISTED = 1000

LACKS = {
    "content": (
        "the content of messages or calls",
        "Content capture was off. For OpenTelemetry, set "
        "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true (SPAN_ONLY in newer "
        "instrumentations). For a Langfuse download with null inputs, pull the traces instead: "
        "mulligan import langfuse",
    ),
    "truncated": (
        "a part that was cut off",
        "Spans keep 128 attributes unless OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT is raised. In a request "
        "log, include the earlier responses that later ones build on.",
    ),
    "person": ("a message from the person", "Log the whole history that is sent to the model."),
    "results": (
        "the results of some calls",
        "Log the model call that follows each tool call, or trace the tools themselves.",
    ),
    "definitions": (
        "tool definitions",
        "Import again with --tools FILE. Until then, schemas are inferred from the calls.",
    ),
}


def lacks_of(conversation: Conversation, catalogue: ToolCatalogue) -> tuple[str, ...]:
    """The keys of `LACKS` that apply. With none, the conversation is fit to replay."""
    if "no_content" in conversation.gaps:
        return ("content",)
    calls = [call for _, call in agent_calls(conversation.steps)]
    unanswered = {call.tool for call in calls if call.result_missing}
    applies = {
        "truncated": "truncated" in conversation.gaps,
        "person": not any(isinstance(step, UserStep) for step in conversation.steps),
        "results": any(catalogue.tool(name).kind != "reply" for name in unanswered),
        "definitions": bool(calls) and not conversation.tools,
    }
    return tuple(key for key, lacking in applies.items() if lacking)


@dataclass
class ImportReport:
    formats: Counter[str] = field(default_factory=Counter)
    """How many records each format accounted for."""
    rejected: list[Rejected] = field(default_factory=list)
    """The first `MOST_LISTED`."""
    rejected_count: int = 0
    warnings: list[str] = field(default_factory=list)
    new: set[str] = field(default_factory=set)
    met: set[str] = field(default_factory=set)
    """Every conversation that a record belonged to."""
    changed: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The conversations added or extended, with what each lacks."""
    repeats: int = 0
    """Records that this import had already read."""

    def reject(self, rejected: Rejected) -> None:
        self.rejected_count += 1
        if len(self.rejected) < MOST_LISTED:
            self.rejected.append(rejected)

    def warn(self, text: str) -> None:
        if text not in self.warnings and len(self.warnings) < MOST_LISTED:
            self.warnings.append(text)

    def forget(self, id: str) -> None:
        """A conversation turned out to be part of another."""
        self.new.discard(id)
        self.met.discard(id)
        self.changed.pop(id, None)

    @property
    def added(self) -> int:
        return len(self.new)

    @property
    def extended(self) -> int:
        return len(self.changed) - len(self.new)

    @property
    def duplicates(self) -> int:
        return len(self.met - self.changed.keys()) + self.repeats

    @property
    def replayable(self) -> int:
        return sum(not lacks for lacks in self.changed.values())

    @property
    def missing(self) -> list[dict[str, Any]]:
        counts = Counter(key for lacks in self.changed.values() for key in lacks)
        return [
            {"what": key, "conversations": counts[key], "lack": lack, "advice": advice}
            for key, (lack, advice) in LACKS.items()
            if counts[key]
        ]

    def as_json(self) -> dict[str, Any]:
        names = "added extended duplicates formats replayable missing rejected rejected_count"
        fields = {name: getattr(self, name) for name in names.split()}
        advice = [f"{m['conversations']} lack {m['lack']}. {m['advice']}" for m in self.missing]
        return fields | {"warnings": self.warnings + advice}
