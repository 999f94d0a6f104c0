"""A small synthetic shop, with one stored task."""

from datetime import UTC, datetime

from mulligan.core.task import Task
from mulligan.core.tools import ToolDefinition
from tests.builders import agent, call, conversation, user
from tests.stores import open_store

RULES = (
    "You help the customers of a shoe shop. Today is 2025-03-01. You are speaking with Ann Lee. "
    "Look an order up with get_order before you act. Refund within 30 days only."
)
ORDER = {"order_id": "A1001", "customer_id": "C7001", "total": 40, "parcel_id": "P5001"}


def definition(name, description, **arguments):
    properties = {key: {"type": "string", "description": text} for key, text in arguments.items()}
    schema = {"type": "object", "properties": properties, "required": list(arguments)}
    return ToolDefinition(name=name, description=description, parameters=schema)


TOOLS = [
    definition("get_order", "Look up an order.", order_id="The order."),
    definition("get_parcel", "Track a parcel.", parcel_id="The parcel."),
    definition("get_policy", "Read a policy.", topic="Its topic."),
    definition("refund_order", "Refund an order.", order_id="The order."),
]
STEPS = [
    user("Please refund A1001."),
    call("get_order", ORDER, order_id="A1001"),
    call("get_policy", "30 days", topic="refunds"),
    call("refund_order", {"status": "refunded"}, order_id="A1001"),
    agent("Refunded."),
]


def shop_task(**changes):
    refund = {"called": "refund_order", "where": {"order_id": "A1001"}}
    tools = [
        tool.model_dump()
        | {"kind": "write" if "refund" in tool.name else "read"}
        | {"personal": tool.name != "get_policy"}
        for tool in TOOLS
    ]
    fields = {
        "slug": "refund",
        "source": {"conversation": "c0"},
        "instructions": RULES,
        "tools": tools,
        "recording": [s.model_dump(include={"tool", "arguments", "result"}) for s in STEPS[1:4]],
        "person": {"turns": [STEPS[0].text]},
        "criteria": [{"id": "refunds", "claim": "Calls refund_order.", "check": refund}],
        "references": [{"label": "good", "expect": "pass", "steps": STEPS}],
    }
    return Task.model_validate(fields | changes)


def add(id, *steps, day=None, instructions=RULES, tools=TOOLS):
    started = day and datetime(2025, 3, day, tzinfo=UTC)
    new = conversation(*steps, id=id, instructions=instructions, tools=tools, started=started)
    with open_store(create=True) as store, store.writer() as writer:
        writer.add(new, id)


def save(task):
    with open_store(create=True) as store:
        store.tasks.replace([(store.tasks.find(task.slug), task)], made=True)


def stored(slug="refund"):
    with open_store() as store:
        return store.tasks.get(slug)


def plain_agent(messages, toolbox):
    toolbox.call("refund_order", {"order_id": "A1001"})
    return "Refunded."


def curious_agent(messages, toolbox):
    toolbox.call("get_parcel", {"parcel_id": "P5001"})
    toolbox.call("get_parcel", {"parcel_id": "P5001"})
    toolbox.call("get_order", {"order_id": "B2002"})
    toolbox.call("refund_order", {"order_id": "A1001"})
    toolbox.call("get_order", {"order_id": "A1001"})
    return "Refunded."
