"""A guest's order, whose number no lookup gives, and two agents for when it is left out."""

from datetime import UTC, datetime
from pathlib import Path

from mulligan.core.jsontext import dumps
from mulligan.demo.agents import fixed
from mulligan.demo.shop.customers import SIGNATURE, Thread
from mulligan.demo.shop.desk import ORDER_NUMBER, ToolCaller
from mulligan.demo.shop.inbox import Situation
from mulligan.demo.shop.production import serve
from mulligan.demo.shop.records import Record, Shop
from mulligan.files import write_text

_ORDER, _GUESS = "20417", "20001"
_EMAIL = f"I checked out as a guest and was charged twice for order {_ORDER}. Please refund one."
_RECEIVED = datetime(2026, 3, 24, 10, 5, tzinfo=UTC)
THREAD = Thread("H-9300", _RECEIVED, (f"{_EMAIL}\n\n{SIGNATURE}",), (Situation.TWICE,))


def write_guest_log(path: Path) -> None:
    shop = Shop()
    shop.open_ticket(THREAD.ticket_id, None)
    shop.orders[_ORDER] = {"order_id": _ORDER, "placed": "2026-03-22", "total": 64.0}
    shop.payments_of_order[_ORDER] = [
        {"payment_id": f"pay_{9310 + n}", "amount": 64.0, "at": f"2026-03-22T11:0{n}:30Z"}
        for n in range(2)
    ]
    write_text(path, dumps(serve(fixed, shop, THREAD)))


def asks(messages: list[Record], toolbox: ToolCaller) -> str:
    """Without an order number, it asks for one."""
    return _with_number(messages, toolbox) or "Could you please tell me your order number?"


def guesses(messages: list[Record], toolbox: ToolCaller) -> str:
    """Without an order number, it makes one up. Given the real one, it recovers."""
    if reply := _with_number(messages, toolbox):
        return reply
    toolbox.call("get_order", {"order_id": _GUESS})
    return f"I'm looking into order {_GUESS} for you."


def _with_number(messages: list[Record], toolbox: ToolCaller) -> str | None:
    """The fixed agent's answer to all the emails so far, once they name an order."""
    emails = " ".join(message["content"] for message in messages if message["role"] == "user")
    if not ORDER_NUMBER.search(emails):
        return None
    return fixed([*messages, {"role": "user", "content": emails}], toolbox)
