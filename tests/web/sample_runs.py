"""Real runs of two small agents, one of which refunds the wrong order."""

from pathlib import Path

import mulligan
from tests.builders import agent, call, user
from tests.evals.support import task_data, write_benchmark

MARKUP = "<script>alert(1)</script><img src=x>"
PRODUCTION = [
    user("Refund order A100, please."),
    call("refund", "ok", order_id="A100"),
    agent("Refunded in production."),
]


async def right(messages, toolbox):
    toolbox.call("refund", {"order_id": "A100"})
    return "Refunded."


async def wrong(messages, toolbox):
    toolbox.call("get_order", {"order_id": "B200"})
    toolbox.call("refund", {"order_id": "B200"})
    return MARKUP


def played(function, name):
    steps = [step.model_dump() for step in PRODUCTION]
    references = [{"label": "production", "expect": "pass", "steps": steps}]
    idle = [{"id": "speaks", "claim": MARKUP, "check": {"says": "."}}]
    benchmark = write_benchmark(
        task_data(slug="chat", criteria=idle, failure_mode=MARKUP), task_data(references=references)
    )
    return mulligan.run(benchmark, function, trials=3, out=Path(".mulligan/runs") / name)
