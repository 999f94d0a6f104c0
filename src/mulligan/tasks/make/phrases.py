"""Calls in plain words, for titles and claims: the record, and the few values that matter."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from mulligan.core.jsontext import leaves
from mulligan.core.tools.identifiers import is_identifier_field
from mulligan.core.wording import counted, listed, shorten, some

_MOST_DETAILS = 3
_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")


def spoken(name: str) -> str:
    """`getOrder` and `get_order` as `get order`, in any script."""
    return " ".join(_BREAK.sub(" ", name).lower().split()) or name


def action(tool: str, record: Mapping[str, Any] | None = None) -> str:
    """As in `cancel order 10318`, or `send voucher for customer C-220`."""
    does = spoken(tool)
    parts: list[str] = []
    for field, value in (record or {}).items():
        noun, names = _noun(field), some([_value(leaf) for _, leaf in leaves(value)], 3)
        if noun and does.endswith(noun) and not parts:
            does += f" {names}"
        else:
            parts.append(f"{noun} {names}".strip())
    return f"{does} for {listed(parts)}" if parts else does


def details(
    arguments: Mapping[str, Any],
    rival: Mapping[str, Any] | None = None,
    known: Collection[str] = (),
    *,
    only: bool = False,
) -> str:
    """As in `, with amount 375 (not 299)`: what differs from `rival`, or else the first values.

    With `only`, nothing is said of the rival, or of the rest.
    """
    ours = _by_field({name: value for name, value in arguments.items() if name not in known})
    theirs = _by_field(rival or {})
    shown = [field for field in ours if sorted(ours[field]) != sorted(theirs.get(field, []))]
    parts = []
    for field in (shown if shown or only else list(ours))[:_MOST_DETAILS]:
        part = f"{spoken(field)} {_values(ours[field])}"
        if field in shown and field in theirs and not only:
            part += f" (not {_values(theirs[field])})"
        parts.append(part)
    if not only and (rest := len(ours) - len(parts)):
        parts.append(counted(rest, "other detail"))
    return f", with {listed(parts)}" if parts else ""


def stating(value: str) -> str:
    """A pattern for a value; for an amount, however its digits are grouped or padded."""
    if not re.fullmatch(r"\d+(\.\d+)?", value):
        return rf"(?<![a-z0-9]){re.escape(value)}(?![a-z0-9])"
    whole, _, part = value.partition(".")
    digits = re.sub(r"(?<=\d)(?=(\d{3})+$)", r"[,. ]?", whole)
    return rf"(?<!\d)(?<!\d[.,]){digits}{f'[.,]{part}0*' if part else '([.,]0+)?'}(?![.,]?\d)"


def _by_field(arguments: Mapping[str, Any]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = defaultdict(list)
    for field, leaf in leaves(dict(arguments)):
        if leaf is not None:
            found[field].append(_value(leaf))
    return found


def _values(values: list[str]) -> str:
    return some(values, 4) if len(set(values)) > 1 else values[0]


def _noun(field: str) -> str:
    words = spoken(field).split()
    is_suffix = is_identifier_field(field) and words[-1] != "email"
    return " ".join(words[:-1] if is_suffix else words)


def _value(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.15g}" if isinstance(value, float) else shorten(str(value), 40)
