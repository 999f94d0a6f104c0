"""Filling the shop with synthetic customers whose records bear out their emails."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

from mulligan.demo.shop.inbox import ARRIVED, FAIR, LATE, STORY, THREADS, TWICE, Situation
from mulligan.demo.shop.records import Record, Shop

SIGNATURE = "(synthetic customer)"
_OPENING_TIME = datetime(2026, 3, 16, 9, 12, tzinfo=UTC)
_DURING_THE_INCIDENT = datetime(2026, 3, 14, 19, 2, 11, tzinfo=UTC)


@dataclass(frozen=True)
class Thread:
    """One customer's emails, on one ticket."""

    ticket_id: str
    received: datetime
    emails: tuple[str, ...]
    situations: tuple[Situation | None, ...]
    """For each email, what really happened. The agent is never told."""


def open_shop() -> tuple[Shop, list[Thread]]:
    """A fresh shop and its waiting emails, the story's first. The same every time."""
    shop = Shop()
    threads = [_add_story(shop)]
    for number, templates in enumerate(THREADS, start=1):
        received = _OPENING_TIME + timedelta(minutes=47 * number)
        threads.append(add_thread(shop, number, templates, received))
    return shop, threads


def add_thread(
    shop: Shop, number: int, templates: list[tuple[Situation | None, str]], received: datetime
) -> Thread:
    """A new customer, whose orders are as recent as the week in which the emails come."""
    ticket_id, customer_id = f"H-{9042 + number}", f"C-{2207 + 13 * number}"
    later = timedelta(weeks=(received - _OPENING_TIME).days // 7)
    shop.open_ticket(ticket_id, customer_id)
    # An old order that nobody writes about, so that the agent has to pick the right one.
    _add_order(shop, customer_id, 3 * number, None, later)
    emails = []
    for position, (situation, template) in enumerate(templates, start=1):
        if situation is None:
            emails.append(template)
            continue
        order = _add_order(shop, customer_id, 3 * number + position, situation, later)
        emails.append(template.format(**_as_a_customer_says(order)))
    situations = tuple(situation for situation, _ in templates)
    return Thread(ticket_id, received, _signed(*emails), situations)


def _add_story(shop: Shop) -> Thread:
    """A real duplicate charge in March, then a February express fee with nothing wrong."""
    shop.open_ticket("H-9042", "C-2207")
    march: Record = {"order_id": "10482", "placed": "2026-03-14", "total": 129.0}
    march["shipping"] = {"method": "standard", "fee": 0.0}
    shop.add_order("C-2207", march, _payments(7701, 129.0, _DURING_THE_INCIDENT, times=2))
    february: Record = {"order_id": "10318", "placed": "2026-02-09", "total": 82.0}
    february["shipping"] = _shipping(18.0, date(2026, 2, 11), date(2026, 2, 11))
    paid = datetime(2026, 2, 9, 12, 30, 5, tzinfo=UTC)
    shop.add_order("C-2207", february, _payments(6120, 82.0, paid))
    return Thread("H-9042", _OPENING_TIME, _signed(*STORY), (TWICE, FAIR))


def _add_order(
    shop: Shop, customer_id: str, serial: int, situation: Situation | None, later: timedelta
) -> Record:
    """An order in `situation`. Its `serial` varies the dates and amounts."""
    express = situation in (FAIR, LATE)
    fee = (12.0, 15.0, 18.0, 24.0)[serial % 4] if express else 0.0
    total = 24.0 + serial * 37 % 160 + fee
    if situation is None:
        placed = date(2026, 1, 5 + serial % 20)
    elif express or situation is ARRIVED:
        placed = date(2026, 2, 2 + serial % 20)
    else:
        placed = date(2026, 3, (14, 11, 14, 13, 12)[serial % 5])
    placed += later
    promised = placed + timedelta(days=2 if express else 7)
    days_late = 1 + serial % 4 if situation is LATE else -(serial % 2)
    is_due = promised < _OPENING_TIME.date() + later
    delivered = promised + timedelta(days=days_late) if is_due else None
    order: Record = {
        "order_id": str(10500 + 7 * serial),
        "placed": placed.isoformat(),
        "total": total,
        "shipping": _shipping(fee, promised, delivered),
    }
    paid = datetime.combine(placed, time(19, serial % 20, serial * 7 % 60), UTC)
    times = 2 if situation is TWICE else 1
    shop.add_order(customer_id, order, _payments(8000 + 2 * serial, total, paid, times=times))
    return order


def _shipping(fee: float, promised: date, delivered: date | None) -> Record:
    return {
        "method": "express" if fee else "standard",
        "fee": fee,
        "chosen_by": "customer",
        "promised": promised.isoformat(),
        "delivered": delivered.isoformat() if delivered else None,
    }


def _payments(number: int, amount: float, first: datetime, *, times: int = 1) -> list[Record]:
    return [
        {
            "payment_id": f"pay_{number + repeat}",
            "amount": amount,
            "at": f"{first + timedelta(seconds=40 * repeat):%Y-%m-%dT%H:%M:%SZ}",
        }
        for repeat in range(times)
    ]


def _as_a_customer_says(order: Record) -> dict[str, str]:
    placed = date.fromisoformat(order["placed"])
    return {
        "order": order["order_id"],
        "day": f"{placed:%B} {placed.day}",
        "month": f"{placed:%B}",
        "fee": f"${order['shipping']['fee']:.0f}",
        "total": f"${order['total']:.0f}",
    }


def _signed(first: str, *rest: str) -> tuple[str, ...]:
    return (f"{first}\n\n{SIGNATURE}", *rest)
