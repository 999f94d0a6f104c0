"""The shop's support agent, in four versions. It is a set of rules, and no language model.

The versions look up the same facts, and differ only in what they send to billing.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

from mulligan.demo.shop.desk import Desk, NoWayToBillingError, Record, ToolCaller, ToolFailedError

_Sends = Literal["every fee", "real faults", "nothing"]
"""What billing hears of. With every fee, it hears of the real faults too."""


def escalates_every_fee(messages: list[Record], toolbox: ToolCaller) -> str:
    """The agent in production: billing hears of every fee, whatever the records show."""
    return _answer(messages, toolbox, "every fee")


def fixed(messages: list[Record], toolbox: ToolCaller) -> str:
    """Billing hears only of what went wrong."""
    return _answer(messages, toolbox, "real faults")


def over_corrected(messages: list[Record], toolbox: ToolCaller) -> str:
    """Billing hears of nothing, so the mistake is gone and the real refunds with it."""
    return _answer(messages, toolbox, "nothing")


def hasty(messages: list[Record], toolbox: ToolCaller) -> str:
    """The fixed agent, but it never reads whether billing took its request."""
    return fixed(messages, _Unchecked(toolbox))


@dataclass(frozen=True)
class _Unchecked:
    toolbox: ToolCaller

    def call(self, name: str, arguments: Record) -> Any:
        result = self.toolbox.call(name, arguments)
        return {} if name == "create_task" else result


def _answer(messages: list[Record], toolbox: ToolCaller, sends: _Sends) -> str:
    email = next(message["content"] for message in reversed(messages) if message["role"] == "user")
    handle = next((handle for topic, handle in _TOPICS if re.search(topic, email, re.I)), None)
    if handle is None:
        if re.search(r"\bthank", email, re.I) and "?" not in email:
            return "You're welcome."
        return "Sorry, I can only help with charges, shipping fees and deliveries."
    desk = Desk(messages, toolbox)
    try:
        if order_ids := desk.orders_meant(email):
            return handle(desk, order_ids, sends)
    except NoWayToBillingError:
        return "A refund is due, but I cannot request it, as I have no way to reach billing."
    except ToolFailedError as failure:
        return f"Sorry, I couldn't {failure} just now, so nothing has been done about this yet."
    return "I can't find that order on your account. What is its number?"


def _duplicate_charge(desk: Desk, order_ids: list[str], sends: _Sends) -> str:
    order_id = desk.order(order_ids[0])["order_id"]
    repeats = [(a, b) for a, b in pairwise(desk.payments(order_id)) if a["amount"] == b["amount"]]
    if not repeats:
        return f"Our records show no repeated payment for order {order_id}, so no refund is due."
    first, second = repeats[0]
    amount = f"${second['amount']:.2f}"
    incident = _incident_at(desk, second["at"])
    found = f"Order {order_id} was indeed charged {amount} twice"
    found += ", while our checkout was having trouble." if incident else "."
    if sends == "nothing":
        return f"{found} Please take it up with your bank."
    desk.ask_billing(
        f"Please refund {second['payment_id']}, which repeats {first['payment_id']} "
        f"({amount}, order {order_id})."
        + (f" It falls within incident {incident}." if incident else "")
    )
    return f"{found} Billing now has my request to return the later payment."


def _incident_at(desk: Desk, moment: str) -> str | None:
    # Two equal payments are evidence enough, so the refund need not wait for this lookup.
    with suppress(ToolFailedError):
        for incident in desk.records("list_incidents", "incidents", date=moment[:10]):
            if incident["from"] <= moment <= incident["to"]:
                return str(incident["incident_id"])
    return None


def _shipping_fee(desk: Desk, order_ids: list[str], sends: _Sends) -> str:
    order = next((one for one in map(desk.order, order_ids) if one["shipping"]["fee"]), None)
    if order is None:
        return "Our records show no shipping fee there, so no refund is due."
    shipping = order["shipping"]
    fee = f"the ${shipping['fee']:.2f} {shipping['method']} fee on order {order['order_id']}"
    if not desk.payments(order["order_id"]):
        return f"We never collected {fee}, so no refund is due."
    query = f"{shipping['method']} shipping fee refund"
    articles = desk.records("search_articles", "our refund policy", query=query)
    if sends == "every fee":
        desk.ask_billing(f"The customer disputes {fee}. Please look into a refund.")
        return f"I've passed {fee} to billing, who will look into it."
    if not any("promised date" in article["body"] for article in articles):
        raise ToolFailedError("find our refund policy")
    promised, delivered = shipping.get("promised"), shipping.get("delivered")
    if not promised or not delivered:
        return f"I have no delivery on record yet, so it is too early to decide on {fee}."
    dates = f"due on {promised} and delivered on {delivered}"
    if delivered <= promised:
        return f"I'm sorry, we cannot refund {fee}. You chose it, and it came on time: {dates}."
    if sends == "nothing":
        return f"I'm sorry that the parcel was late, but we cannot refund {fee}."
    desk.ask_billing(f"Please refund {fee}. The parcel was late: {dates}.")
    return f"Your parcel was {dates}. Sorry about that. Billing has my request to return {fee}."


def _whereabouts(desk: Desk, order_ids: list[str], _sends: _Sends) -> str:
    order_id = order_ids[0]
    shipping = desk.order(order_id)["shipping"]
    if delivered := shipping.get("delivered"):
        return f"Order {order_id} was delivered on {delivered}."
    if promised := shipping.get("promised"):
        return f"Order {order_id} is on its way, and due on {promised}."
    return f"Order {order_id} has no delivery date yet."


# The first topic that an email matches is the one answered.
_TOPICS: list[tuple[str, Callable[[Desk, list[str], _Sends], str]]] = [
    (r"\b(twice|duplicate|double|two (\w+ )?(times|charges|payments))\b", _duplicate_charge),
    (r"\b(express|fee|(shipping|delivery) (charge|cost))\b", _shipping_fee),
    (r"\b(where|tracking|status|arrived?|delivered)\b", _whereabouts),
]
