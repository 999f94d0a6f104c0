"""Spans as an OpenTelemetry SDK holds them: its console exporter's output and home-made dumps."""

from collections.abc import Iterator
from typing import Any

from mulligan.ingest.traces.conventions import RawSpan, failure_of, identified, interpret
from mulligan.ingest.traces.fields import has, label, mapping, objects, pick
from mulligan.ingest.traces.formats.otlp import attributes_of
from mulligan.ingest.traces.formats.rows import RowReader
from mulligan.ingest.traces.genai_events import SpanEvent
from mulligan.ingest.traces.spans import Span
from mulligan.records.record import Record

_CONTEXTS = ("context", "span_context", "_spanContext")


class SdkDumpReader(RowReader):
    name = "OpenTelemetry (SDK spans)"

    def is_row(self, row: dict[str, Any]) -> bool:
        if "attributes" not in row or "name" not in row:
            return False
        context = _context(row)
        return has(context, "trace_id") and (has(context, "span_id") or "id" in context)

    def read_row(self, row: dict[str, Any], record: Record) -> Iterator[Span]:
        context = _context(row)
        parent = pick(row, "parent_span_id", "parent_id", "parent", "parent_span_context")
        span = identified(
            pick(context, "trace_id"),
            pick(context, "span_id", "id"),
            pick(mapping(parent), "span_id") or parent,
            _time(pick(row, "start_time", "start_time_unix_nano", "timestamp")),
            record.file,
        )
        status = mapping(row.get("status"))
        resource = mapping(row.get("resource"))
        raw = RawSpan(
            label(row, "name"),
            attributes_of(row.get("attributes")),
            span_events(pick(row, "events", "span_events")),
            attributes_of(resource.get("attributes", resource)),
            failure_of(
                pick(status, "status_code", "code") or row.get("status"),
                pick(status, "description", "message"),
            ),
            pick(row, "dropped_attributes", "dropped_attributes_count"),
        )
        yield interpret(span, raw)


def span_events(value: Any) -> list[SpanEvent]:
    return [
        (label(event, "name", "event_name") or "", attributes_of(event.get("attributes")))
        for event in objects(value)
    ]


def _context(row: dict[str, Any]) -> dict[str, Any]:
    context = mapping(pick(row, *_CONTEXTS))
    return context if has(context, "trace_id") else row


def _time(value: Any) -> Any:
    """The JavaScript SDK keeps a time as seconds and nanoseconds."""
    return value[0] + value[1] / 1e9 if isinstance(value, list) else value
