"""Spans from Phoenix: its API's objects, and the rows of its dataframes."""

from collections.abc import Iterator
from typing import Any

from mulligan.ingest.traces.conventions import RawSpan, failure_of, identified, interpret
from mulligan.ingest.traces.fields import is_blank, label, mapping, pick, structured
from mulligan.ingest.traces.formats.rows import RowReader
from mulligan.ingest.traces.formats.sdk_dump import span_events
from mulligan.ingest.traces.spans import Span
from mulligan.records.record import Record

_COLUMN = "attributes."


class PhoenixReader(RowReader):
    name = "Phoenix"

    def is_row(self, row: dict[str, Any]) -> bool:
        return "context.trace_id" in row or (
            "span_kind" in row and "trace_id" in mapping(row.get("context"))
        )

    def read_row(self, row: dict[str, Any], record: Record) -> Iterator[Span]:
        context = mapping(row.get("context"))
        span = identified(
            pick(row, "context.trace_id") or context.get("trace_id"),
            pick(row, "context.span_id") or context.get("span_id"),
            pick(row, "parent_id"),
            row.get("start_time"),
            record.file,
        )
        attributes = {"openinference.span.kind": pick(row, "span_kind")}
        attributes |= mapping(row.get("attributes"))
        for column, cell in row.items():
            if column.startswith(_COLUMN) and not is_blank(cell):
                key = column.removeprefix(_COLUMN)
                # Attributes that Phoenix has no column for share one, such as `attributes.gen_ai`.
                attributes[key] = cell if "." in key else structured(cell)
        failure = failure_of(row.get("status_code"), row.get("status_message"))
        yield interpret(
            span,
            RawSpan(label(row, "name"), attributes, span_events(row.get("events")), {}, failure),
        )
