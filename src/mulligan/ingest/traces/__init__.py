"""Readers of tracing formats, which turn records into spans."""

from mulligan.ingest.reader import Reader
from mulligan.ingest.traces.agents_sdk import AgentsSdkReader
from mulligan.ingest.traces.jaeger import JaegerReader
from mulligan.ingest.traces.langfuse import LangfuseReader
from mulligan.ingest.traces.langsmith import LangSmithReader
from mulligan.ingest.traces.logfire import LogfireReader
from mulligan.ingest.traces.otlp import OtlpReader
from mulligan.ingest.traces.phoenix import PhoenixReader
from mulligan.ingest.traces.sdk_dump import SdkDumpReader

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
