"""Traces from Jaeger's query API and its "Download JSON"."""

from collections.abc import Iterator
from typing import Any

from mulligan.ingest.traces.conventions import RawSpan, failure_of, identified, interpret
from mulligan.ingest.traces.fields import label, listed, mapping, objects, pick
from mulligan.ingest.traces.formats.rows import RowReader
from mulligan.ingest.traces.spans import Span
from mulligan.records.record import Record


class JaegerReader(RowReader):
    name = "OpenTelemetry (Jaeger)"

    def is_row(self, row: dict[str, Any]) -> bool:
        return "traceID" in row and "operationName" in row

    def rows_in(self, value: Any) -> list[Any]:
        data = value.get("data", [value]) if isinstance(value, dict) else value
        traces = data if isinstance(data, list) else []
        return [
            _with_process(span, trace)
            for trace in traces
            if isinstance(trace, dict) and "traceID" in trace
            for span in listed(trace.get("spans"))
        ]

    def read_row(self, row: dict[str, Any], record: Record) -> Iterator[Span]:
        references = objects(row.get("references"))
        references.sort(key=lambda reference: reference.get("refType") != "CHILD_OF")
        parent = references[0].get("spanID") if references else row.get("parentSpanID")
        span = identified(
            row.get("traceID"), row.get("spanID"), parent, row.get("startTime"), record.file
        )
        tags = _tags(row.get("tags"))
        logs = [_tags(log.get("fields")) for log in objects(row.get("logs"))]
        code = "ERROR" if tags.get("error") in (True, "true") else tags.get("otel.status_code")
        raw = RawSpan(
            label(row, "operationName"),
            tags,
            [(label(fields, "event", "message") or "", fields) for fields in logs],
            _tags(pick(row.get("process"), "tags")),
            failure_of(code, tags.get("otel.status_description")),
            tags.get("otel.dropped_attributes_count"),
        )
        yield interpret(span, raw)


def _with_process(span: Any, trace: dict[str, Any]) -> Any:
    process = mapping(trace.get("processes")).get(label(span, "processID") or "")
    return span | {"process": process} if process else span


def _tags(tags: Any) -> dict[str, Any]:
    return {str(tag["key"]): tag.get("value") for tag in listed(tags)}
