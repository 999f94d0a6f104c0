"""The synthetic shop: its records, and the seven tools that work on them."""

import re
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

Record = dict[str, Any]

INSTRUCTIONS = (
    "You work the email desk of a small web shop. The shop and all its customers are synthetic. "
    "Check the records before you reply. Only billing can return money: open a task for them."
)
TEAMS = ["billing", "warehouse", "engineering"]
FIRST_TASK_NUMBER = 5531


def _tool(name: str, description: str, **properties: Record) -> Record:
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


_TEXT = {"type": "string"}
TOOLS = [
    _tool("get_ticket", "Get the ticket that this email belongs to."),
    _tool("list_orders", "List what a customer has ordered, latest first.", customer_id=_TEXT),
    _tool("get_order", "Get an order, and how it was shipped.", order_id=_TEXT),
    _tool("list_payments", "List every charge made for an order.", order_id=_TEXT),
    _tool("list_incidents", "List the outages of one date, given as YYYY-MM-DD.", date=_TEXT),
    _tool("search_articles", "Find help articles by keywords, best match first.", query=_TEXT),
    _tool(
        "create_task",
        "Open a task in another team's queue.",
        team={"type": "string", "enum": TEAMS},
        details=_TEXT,
    ),
]

INCIDENTS = [
    {
        "incident_id": "INC-221",
        "title": "Card charges sent twice from checkout",
        "from": "2026-03-14T18:40:00Z",
        "to": "2026-03-14T19:25:00Z",
    },
    {
        "incident_id": "INC-219",
        "title": "Product photos slow to load",
        "from": "2026-03-11T06:05:00Z",
        "to": "2026-03-11T06:50:00Z",
    },
]
ARTICLES = [
    {
        "article_id": "KB-03",
        "title": "Charged twice",
        "body": "When one order was paid for twice, billing sends the later payment back.",
    },
    {
        "article_id": "KB-08",
        "title": "Standard delivery",
        "body": "Standard delivery is free and takes up to a week.",
    },
    {
        "article_id": "KB-14",
        "title": "Express shipping fee",
        "body": "Customers choose express themselves, for a fee. A refund of that fee is due if "
        "the parcel missed its promised date, and in no other case.",
    },
]


@dataclass
class Shop:
    """The shop's records. Each is keyed by the identifier that it is looked up with."""

    tickets: dict[str, Record] = field(default_factory=dict)
    orders: dict[str, Record] = field(default_factory=dict)
    orders_of_customer: dict[str, list[str]] = field(default_factory=dict)
    payments_of_order: dict[str, list[Record]] = field(default_factory=dict)
    tasks: dict[str, Record] = field(default_factory=dict)
    queue_is_down: bool = False

    def open_ticket(self, ticket_id: str, customer_id: str | None) -> None:
        self.tickets[ticket_id] = {
            "ticket_id": ticket_id,
            "customer_id": customer_id,
            "channel": "email",
            "status": "open",
        }

    def add_order(self, customer_id: str, order: Record, payments: list[Record]) -> None:
        self.orders[order["order_id"]] = order
        self.orders_of_customer.setdefault(customer_id, []).append(order["order_id"])
        self.payments_of_order[order["order_id"]] = payments

    def call(self, ticket_id: str, name: str, arguments: Record) -> Any:
        """Run a tool for an agent that is answering `ticket_id`. A fault is an `error` value."""
        tools: dict[str, Callable[..., Any]] = {
            "get_ticket": lambda: self.tickets.get(ticket_id),
            "list_orders": self._list_orders,
            "get_order": lambda order_id: self.orders.get(order_id),
            "list_payments": lambda order_id: self.payments_of_order.get(order_id),
            "list_incidents": lambda date: [one for one in INCIDENTS if one["from"][:10] == date],
            "search_articles": _search_articles,
            "create_task": self._create_task,
        }
        if name not in tools:
            return {"error": "unknown_tool"}
        if not _fits(name, arguments):
            return {"error": "invalid_arguments"}
        result = tools[name](**arguments)
        return {"error": "not_found"} if result is None else deepcopy(result)

    def _list_orders(self, customer_id: str) -> list[Record] | None:
        if customer_id not in self.orders_of_customer:
            return None
        orders = [self.orders[order_id] for order_id in self.orders_of_customer[customer_id]]
        orders.sort(key=lambda order: order["placed"], reverse=True)
        return [{key: order[key] for key in ("order_id", "placed", "total")} for order in orders]

    def _create_task(self, team: str, details: str) -> Record:
        if self.queue_is_down:
            return {"error": "queue_unavailable"}
        task_id = f"T-{FIRST_TASK_NUMBER + len(self.tasks)}"
        self.tasks[task_id] = {"team": team, "details": details}
        return {"task_id": task_id, "status": "open"}


def _fits(name: str, arguments: Record) -> bool:
    function = next(tool["function"] for tool in TOOLS if tool["function"]["name"] == name)
    schemas = function["parameters"]["properties"]
    return arguments.keys() == schemas.keys() and all(
        isinstance(value, str) and value in schemas[key].get("enum", [value])
        for key, value in arguments.items()
    )


def _search_articles(query: str) -> list[Record]:
    def words(text: str) -> set[str]:
        return set(re.findall(r"\w{3,}", text.lower()))

    def shared_words(article: Record) -> int:
        return len(words(query) & words(f"{article['title']} {article['body']}"))

    return sorted(filter(shared_words, ARTICLES), key=shared_words, reverse=True)
