"""Small helpers for the sentences that users read."""

import re
from collections.abc import Iterable, Sequence
from math import floor, log10


def counted(number: int, noun: str, plural: str = "") -> str:
    """`1 task`, `1,200 tasks`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def percent(share: float) -> str:
    """`12.5%`, `50%`. Never rounded to none or to all, which mean something else."""
    if 0 < share < 0.0005 or 0.9995 <= share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}".replace(".0%", "%")


def dollars(amount: float) -> str:
    """`$1,200.00`, `$0.50`, `$0.0123`. Never rounded to nothing, which would mean free."""
    if amount >= 1 or amount == round(amount, 2):
        return f"${amount:,.2f}"
    return f"${amount:.{max(4, -floor(log10(abs(amount))))}f}"


def shorten(text: str, width: int = 80) -> str:
    """`text` on one line of at most `width` characters."""
    line = " ".join(text[: width * 8].split())
    return line if len(line) <= width else line[: width - 1] + "…"


def listed(items: Iterable[object], last: str = "and") -> str:
    """`a`, `a and b`, `a, b and c`."""
    *rest, final = [str(item) for item in items] or [""]
    return f"{', '.join(rest)} {last} {final}" if rest else final


def some(names: Sequence[str], most: int = 20) -> str:
    """`a, b and 3 more`."""
    rest = len(names) - most
    return listed([*names[:most], f"{rest:,} more"] if rest > 0 else names)


def slugify(text: str, width: int = 60) -> str:
    """`text` as lower-case words joined by hyphens."""
    return re.sub(r"[\W_]+", "-", text.lower())[:width].strip("-")
