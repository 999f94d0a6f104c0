"""Readers of tracing formats, which turn records into spans."""

from mulligan.ingest.reader import Reader
from mulligan.ingest.traces.formats.agents_sdk import AgentsSdkReader
from mulligan.ingest.traces.formats.jaeger import JaegerReader
from mulligan.ingest.traces.formats.langfuse import LangfuseReader
from mulligan.ingest.traces.formats.langsmith import LangSmithReader
from mulligan.ingest.traces.formats.logfire import LogfireReader
from mulligan.ingest.traces.formats.otlp import OtlpReader
from mulligan.ingest.traces.formats.phoenix import PhoenixReader
from mulligan.ingest.traces.formats.sdk_dump import SdkDumpReader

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
