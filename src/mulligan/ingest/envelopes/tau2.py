"""tau2-bench result files."""

from collections.abc import Iterator
from typing import Any

from mulligan.ingest.dialects.common import Json
from mulligan.ingest.envelopes.message_list import read_messages, with_gold_tools
from mulligan.ingest.envelopes.rows import alone, cell, fields_of
from mulligan.ingest.reader import Item
from mulligan.records.record import Record, Unreadable


class Tau2Results:
    name = "tau2-bench results"

    def accepts(self, value: Any) -> bool:
        return isinstance(value, dict) and isinstance(cell(value.get("simulations")), list)

    def read(self, record: Record) -> Iterator[Item]:
        if not (simulations := cell(record.value["simulations"])):
            raise Unreadable("it holds no simulations")
        info = fields_of(record.value.get("info"))
        environment = fields_of(info.get("environmentinfo"))
        shared = {
            "instructions": environment.get("policy"),
            "tools": environment.get("tooldefs"),
            "model": fields_of(info.get("agentinfo")).get("llm"),
        }
        gold = {
            str(task.get("id")): fields_of(task.get("evaluationcriteria")).get("actions")
            for task in map(fields_of, cell(record.value.get("tasks")) or ())
        }
        for number, simulation in enumerate(simulations, start=1):
            where = f"simulation {number}"
            yield from alone(record, where, _read, simulation, shared, gold, record.file)


def _read(simulation: Any, shared: Json, gold: Json, file: str) -> Iterator[Item]:
    row = fields_of(simulation)
    if "messages" not in row:
        raise Unreadable("it has no messages")
    reward = fields_of(row.get("rewardinfo")).get("reward")
    items = read_messages(row | shared | {"reward": reward}, file)
    return with_gold_tools(items, gold.get(str(row.get("taskid"))))
