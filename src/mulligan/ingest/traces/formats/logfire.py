"""Rows of Logfire's `records` table, as its query API and its CSV download give them."""

from collections.abc import Iterator
from typing import Any

from mulligan.core.jsontext import digest
from mulligan.ingest.traces.conventions import RawSpan, failure_of, identified, interpret
from mulligan.ingest.traces.fields import label, mapping, pick
from mulligan.ingest.traces.formats.rows import RowReader
from mulligan.ingest.traces.formats.sdk_dump import span_events
from mulligan.ingest.traces.spans import Span
from mulligan.records.record import Record


class LogfireReader(RowReader):
    name = "OpenTelemetry (Logfire)"
    wrappers = ("rows", "data")
    noun = "row"

    def is_row(self, row: dict[str, Any]) -> bool:
        return all(key in row for key in ("trace_id", "start_timestamp", "attributes"))

    def rows_in(self, value: Any) -> list[Any]:
        """Unless asked for rows, the API answers with one list of values a column."""
        columns = value.get("columns") if isinstance(value, dict) else None
        if not isinstance(columns, list) or "rows" in value:
            return super().rows_in(value)
        cells = {
            label(column, "name"): column["values"]
            for column in columns
            if isinstance(pick(column, "values"), list)
        }
        return [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=False)]

    def read_row(self, row: dict[str, Any], record: Record) -> Iterator[Span]:
        if row.get("kind") in ("pending_span", "span_event"):  # Each repeats part of a span.
            return
        started, name = row.get("start_timestamp"), label(row, "span_name", "message")
        span_id = pick(row, "span_id") or digest(started, name, row.get("attributes"))
        span = identified(
            row.get("trace_id"), span_id, pick(row, "parent_span_id"), started, record.file
        )
        thrown = str(row.get("is_exception")).lower() == "true"
        raw = RawSpan(
            name,
            mapping(row.get("attributes")),
            span_events(row.get("otel_events")),
            {"service.version": label(row, "service_version")}
            | mapping(row.get("otel_resource_attributes")),
            failure_of(
                "ERROR" if thrown else row.get("otel_status_code"),
                pick(row, "exception_message", "otel_status_message"),
            ),
        )
        yield interpret(span, raw)
