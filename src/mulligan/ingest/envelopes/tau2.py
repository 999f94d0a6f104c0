"""tau2-bench result files."""

from collections.abc import Iterator
from typing import Any

from mulligan.core.conversation import Conversation
from mulligan.ingest.envelopes.message_list import conversation_of
from mulligan.ingest.records import Record, Rejected


class Tau2Results:
    name = "tau2-bench results"

    def accepts(self, value: Any) -> bool:
        return isinstance(value, dict) and isinstance(value.get("simulations"), list)

    def read(self, record: Record) -> Iterator[Conversation | Rejected]:
        info = record.value.get("info") or {}
        environment = info.get("environment_info") or {}
        for number, simulation in enumerate(record.value["simulations"], start=1):
            try:
                row = simulation | {
                    "instructions": environment.get("policy"),
                    "model": (info.get("agent_info") or {}).get("llm"),
                    "reward": (simulation.get("reward_info") or {}).get("reward"),
                    "created": simulation.get("start_time"),
                }
                yield conversation_of(row, record.file)
            except (ValueError, TypeError, AttributeError) as error:
                yield record.rejected(str(error), f"simulation {number}")
