"""A small task to vary in tests."""

import json
from pathlib import Path

from mulligan.core.task import Task


def tool(name, kind, *arguments, **fields):
    properties = {argument: {} for argument in arguments}
    parameters = {"type": "object", "properties": properties}
    return {"name": name, "kind": kind, "parameters": parameters} | fields


def recorded(name, result, *, error=False, **arguments):
    return {"tool": name, "arguments": arguments, "result": result, "error": error}


def criterion(id, check):
    return {"id": id, "claim": id, "check": check}


def task_data(**fields):
    return {
        "slug": "refund",
        "instructions": "Be brief.",
        "tools": [
            tool("get_order", "read", "order_id"),
            tool("refund", "write", "order_id", "amount", "note", free_text=["note"]),
        ],
        "recording": [recorded("get_order", {"order_id": "A100", "total": 12.5}, order_id="A100")],
        "person": {"turns": ["Refund order A100, please."]},
        "criteria": [criterion("refunds", {"called": "refund", "where": {"order_id": "A100"}})],
    } | fields


def task(**fields):
    return Task.model_validate(task_data(**fields))


def write_benchmark(*tasks, name="bench.json"):
    data = {"format": "mulligan.benchmark/v1", "tasks": list(tasks) or [task_data()]}
    Path(name).write_text(json.dumps(data))
    return name
