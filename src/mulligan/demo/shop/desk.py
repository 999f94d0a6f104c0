"""How the demo's agent reaches the shop's records, through whatever toolbox it is given."""

import json
import re
from collections.abc import Iterator
from typing import Any, Protocol

Record = dict[str, Any]

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_DATE = re.compile(
    rf"\b({'|'.join(_MONTHS)})\b(?! (?:i|we|be|have)\b)(?: (\d\d?)(?:st|nd|rd|th)?\b)?", re.I
)
ORDER_NUMBER = re.compile(r"(?<![\w$])\d{5,}\b")


class ToolCaller(Protocol):
    def call(self, name: str, arguments: Record) -> Any: ...


class ToolFailedError(Exception):
    """A tool gave an error, or nothing usable. The message says what could not be done."""


class NoWayToBillingError(Exception):
    """The agent was not given the tool, so trying later would not help."""


class Desk:
    """The agent's tools, with a memory of what this conversation has already looked up."""

    def __init__(self, messages: list[Record], toolbox: ToolCaller) -> None:
        self._toolbox = toolbox
        self._seen = list(_earlier_calls(messages))

    def record(self, tool: str, what: str, **arguments: str) -> Record:
        found = self._look_up(tool, arguments)
        if not isinstance(found, dict) or "error" in found:
            raise ToolFailedError(f"look up {what}")
        return found

    def records(self, tool: str, what: str, **arguments: str) -> list[Record]:
        found = self._look_up(tool, arguments)
        if not isinstance(found, list):
            raise ToolFailedError(f"look up {what}")
        return found

    def orders_meant(self, email: str) -> list[str]:
        """The customer's orders that fit the number or date in `email`, latest first."""
        customer_id = self.record("get_ticket", "your ticket")["customer_id"]
        if customer_id is None:  # A guest has no account to list orders from.
            return ORDER_NUMBER.findall(email)
        orders = self.records("list_orders", "your orders", customer_id=customer_id)
        if numbers := ORDER_NUMBER.findall(email):
            orders = [order for order in orders if order["order_id"] in numbers]
        elif named := _DATE.search(email):
            month, day = _MONTHS.index(named[1].lower()) + 1, named[2]
            start = f"{month:02}-{int(day):02}" if day else f"{month:02}"
            orders = [order for order in orders if order["placed"][5:].startswith(start)]
        return [order["order_id"] for order in orders]

    def order(self, order_id: str) -> Record:
        return self.record("get_order", f"order {order_id}", order_id=order_id)

    def payments(self, order_id: str) -> list[Record]:
        return self.records("list_payments", f"the payments for {order_id}", order_id=order_id)

    def ask_billing(self, details: str) -> None:
        result = self._toolbox.call("create_task", {"team": "billing", "details": details})
        if isinstance(result, dict) and result.get("error") == "unknown_tool":
            raise NoWayToBillingError
        if not _succeeded(result):
            raise ToolFailedError("pass this to billing")

    def _look_up(self, tool: str, arguments: Record) -> Any:
        for earlier_tool, earlier_arguments, result in self._seen:
            if (earlier_tool, earlier_arguments) == (tool, arguments) and _succeeded(result):
                return result
        result = self._toolbox.call(tool, arguments)
        self._seen.append((tool, arguments, result))
        return result


def _succeeded(result: Any) -> bool:
    return isinstance(result, list) or (isinstance(result, dict) and "error" not in result)


def _earlier_calls(messages: list[Record]) -> Iterator[tuple[str, Any, Any]]:
    """Each call in OpenAI chat messages, as its tool, arguments and result."""
    functions = {
        call["id"]: call["function"]
        for message in messages
        for call in message.get("tool_calls") or []
    }
    for message in messages:
        if function := functions.get(message.get("tool_call_id")):
            try:
                arguments, result = map(json.loads, (function["arguments"], message["content"]))
            except ValueError:  # An error in plain words, which is not worth remembering.
                continue
            yield function["name"], arguments, result
