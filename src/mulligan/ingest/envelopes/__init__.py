"""Records → conversations."""

from mulligan.ingest.envelopes.adk import AdkSession
from mulligan.ingest.envelopes.atif import AtifTrajectory
from mulligan.ingest.envelopes.claude_code import ClaudeCodeLog
from mulligan.ingest.envelopes.collection import Collection
from mulligan.ingest.envelopes.export import ExportedConversation
from mulligan.ingest.envelopes.inspect_ai import InspectLog
from mulligan.ingest.envelopes.message_list import MessageList, TauBenchResults
from mulligan.ingest.envelopes.message_rows import MessageRows
from mulligan.ingest.envelopes.request_log import RequestLog
from mulligan.ingest.envelopes.tau2 import Tau2Results
from mulligan.ingest.envelopes.who_and_when import WhoAndWhen
from mulligan.ingest.reader import Reader

BUILT_IN: tuple[type[Reader], ...] = (
    ExportedConversation,
    AtifTrajectory,
    InspectLog,
    Tau2Results,
    TauBenchResults,
    WhoAndWhen,
    ClaudeCodeLog,
    AdkSession,
    Collection,
    MessageRows,
    RequestLog,
    MessageList,
)
"""The most specific first."""
