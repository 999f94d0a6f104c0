"""What tasks cost when they borrow many lookups, or come from one long conversation.

Usage: python benchmarks/large_tasks.py
"""

import json
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from growth_logs import call_messages
from measuring import MULLIGAN, cost_of

Message = dict[str, Any]
AGENT = 'def greets(messages, toolbox):\n    return "Hello."\n'


def said(role: str, text: str) -> Message:
    return {"role": role, "content": text}


def shopping(number: int) -> list[Message]:
    item = {"product_id": f"P{10000 + number}"}
    found = [item | {"price": 10 + number}]
    return [
        said("user", f"Please add a lamp of model {number} to my basket."),
        *call_messages("1", "search_products", found, query=f"lamp {number}"),
        *call_messages("2", "add_to_basket", item | {"status": "added"}, **item),
        said("assistant", "I have added it."),
    ]


def cancelling(number: int) -> list[Message]:
    order, total = {"order_id": f"W{100000 + number}"}, 10 + number
    return [
        said("user", f"Please cancel order {order['order_id']}."),
        *call_messages("1", "get_order", order | {"total": total, "status": "pending"}, **order),
        said("assistant", f"It totals ${total}. Shall I cancel it?"),
        said("user", "Yes."),
        *call_messages("2", "cancel_order", order | {"refund": total}, **order),
        said("assistant", f"I have cancelled it and refunded ${total}."),
    ]


def measure(title: str, chats: Iterable[list[Message]], *commands: str) -> None:
    print(f"\n{title}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        lines = (
            {"id": f"synthetic-{number}", "timestamp": "2026-03-02T10:00:00Z", "messages": chat}
            for number, chat in enumerate(chats)
        )
        (folder / "log.jsonl").write_text("\n".join(map(json.dumps, lines)))
        (folder / "agent.py").write_text(AGENT)
        for command in ("import log.jsonl", *commands):
            code = 1 if "agent:greets" in command else 0  # That agent fails every task.
            cost = cost_of([*MULLIGAN, *command.split()], folder, exit_code=code)
            print(f"  {command[:60]:60} {cost.cpu_seconds:.1f} s, {cost.megabytes:.0f} MB")
        for path in filter(Path.exists, map(folder.joinpath, ("log.jsonl", "b.json", "run"))):
            size = sum(each.stat().st_size for each in (path, *path.rglob("*")) if each.is_file())
            print(f"  {path.name:60} {size / 1000:,.0f} kB")


if __name__ == "__main__":
    for count in (200, 2000):
        measure(
            f"{count:,} chats, and a task of every fortieth",
            map(shopping, range(count)),
            "tasks make " + " ".join(f"synthetic-{n}" for n in range(0, count, 40)),
            "evals export b.json",
            "evals export anonymised.json --anonymise",
            "tasks import b.json",
            "evals check b.json",
            "evals run b.json --agent agent:greets --trials 1 --out run",
        )
    task = (
        "tasks make synthetic-0",
        "evals export b.json",
        "evals check b.json",
        "evals run b.json --agent recorded:log.jsonl#synthetic-0",
    )
    for count, commands in ((300, ["review"]), (3000, ["review"]), (20, task), (200, task)):
        chat = [message for number in range(count) for message in cancelling(number)]
        measure(f"One chat of {count:,} orders", [chat], *commands)
