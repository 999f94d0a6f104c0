"""Readers of tracing formats, which turn records into spans."""

from mulligan.ingest.reader import Reader
from mulligan.ingest.traces.formats.agents_sdk import AgentsSdkReader
from mulligan.ingest.traces.formats.langfuse import LangfuseReader
from mulligan.ingest.traces.formats.langsmith import LangSmithReader
from mulligan.ingest.traces.formats.otel_rows import (
    JaegerReader,
    LogfireReader,
    PhoenixReader,
    SdkDumpReader,
)
from mulligan.ingest.traces.formats.otlp import OtlpReader

BUILT_IN: tuple[type[Reader], ...] = (
    OtlpReader,
    JaegerReader,
    AgentsSdkReader,
    LangfuseReader,
    LangSmithReader,
    LogfireReader,
    PhoenixReader,
    SdkDumpReader,
)
