"""The shop in production: an agent answers the emails with the real tools, and leaves a log."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mulligan.core.jsontext import dumps
from mulligan.demo.agents import escalates_every_fee
from mulligan.demo.shop.customers import Thread, open_shop
from mulligan.demo.shop.desk import Toolbox
from mulligan.demo.shop.records import INSTRUCTIONS, TOOLS, Record, Shop
from mulligan.files import write_text

Agent = Callable[[list[Record], Toolbox], str]


@dataclass
class _LoggingToolbox:
    shop: Shop
    ticket_id: str
    messages: list[Record]

    def call(self, name: str, arguments: Record) -> Any:
        result = self.shop.call(self.ticket_id, name, arguments)
        call_id = f"call_{len(self.messages)}"
        function = {"name": name, "arguments": dumps(arguments)}
        call = {"id": call_id, "type": "function", "function": function}
        self.messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        self.messages.append({"role": "tool", "tool_call_id": call_id, "content": dumps(result)})
        return result


def serve(agent: Agent, shop: Shop, thread: Thread) -> Record:
    """Let `agent` answer one thread, and return the log of it in OpenAI chat form."""
    messages: list[Record] = []
    toolbox = _LoggingToolbox(shop, thread.ticket_id, messages)
    for email in thread.emails:
        messages.append({"role": "user", "content": email})
        reply = agent(list(messages), toolbox)
        messages.append({"role": "assistant", "content": reply})
    return {
        "id": thread.ticket_id,
        "created": thread.received.isoformat(),
        "model": f"rules/{agent.__name__}",
        "messages": [{"role": "system", "content": INSTRUCTIONS}, *messages],
        "tools": TOOLS,
    }


def write_log(path: Path) -> None:
    """Let the first agent serve every thread, and log one a line in `path`."""
    shop, threads = open_shop()
    logs = [serve(escalates_every_fee, shop, thread) for thread in threads]
    write_text(path, "\n".join(map(dumps, logs)))
