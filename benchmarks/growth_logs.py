"""Synthetic chats of a firm that hires out tools, as many and as long as growth.py asks for.

They have what corpus.py's lack: tool definitions, results in plain text, searches that other chats
can borrow, a second language, and any length. Every third chat ends with a mistake, and a long one
has one in every tenth request.
"""

import json
import random
from datetime import timedelta

from corpus import DAYS, LAST_DAY, MODELS, conversation_id

INSTRUCTIONS = (
    "You work for a tool hire firm. Always get the customer's yes before you change a hire."
)
THINGS = ("drill", "ladder", "mixer", "sander", "trailer", "pump", "scaffold", "generator")
TOWNS = ("Aldby", "Brenwick", "Corlow", "Dunmere", "Eskham")

_ARGUMENTS = {
    "get_hire": {"hire_id": "string"},
    "search_stock": {"item": "string", "postcode": "string"},
    "extend_hire": {"hire_id": "string", "days": "integer"},
}
_TOOLS = [
    {
        "type": "function",
        "function": {
            "name": name,
            "description": f"{name.replace('_', ' ').capitalize()}.",
            "parameters": {
                "type": "object",
                "properties": {argument: {"type": kind} for argument, kind in arguments.items()},
                "required": list(arguments),
            },
        },
    }
    for name, arguments in _ARGUMENTS.items()
]
_ENGLISH = (
    "Please extend hire {hire} by {days} days. I need the {item} at {postcode} in {town}.",
    "The {item} of hire {hire} is free in {town}. It costs ${rate} a day. Shall I extend it?",
    "Yes, go ahead with the {item}.",
    "I have extended hire {hire} by {days} days. Enjoy the {item}!",
)
_GERMAN = (
    "Bitte verlängern Sie Miete {hire} um {days} Tage. Ich brauche {item} in {postcode} {town}.",
    "Für Miete {hire} ist {item} in {town} frei. Das kostet {rate} € am Tag. Soll ich verlängern?",
    "Ja, bitte.",
    "Ich habe Miete {hire} um {days} Tage verlängert.",
)


def call_messages(id: str, tool: str, result: object, **arguments: object) -> list[dict]:
    function = {"name": tool, "arguments": json.dumps(arguments)}
    content = result if isinstance(result, str) else json.dumps(result)
    return [
        {"role": "assistant", "tool_calls": [{"id": id, "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": id, "content": content},
    ]


def _request(chance: random.Random, wording: tuple[str, ...], *, fails: bool) -> list[dict]:
    """The agent says that it is done even where its write fails."""
    hire, postcode = f"HR{chance.randrange(10**7, 10**8)}", f"P{chance.randrange(10**4, 10**5)}"
    item, town, days = chance.choice(THINGS), chance.choice(TOWNS), chance.randint(2, 9)
    rate = chance.randint(11, 99)
    asks, offers, agrees, claims = (
        each.format(hire=hire, postcode=postcode, item=item, town=town, days=days, rate=rate)
        for each in wording
    )
    lines = [{"sku": f"S{chance.randrange(10**6)}", "item": item, "rate": rate} for _ in range(3)]
    record = {"hire_id": hire, "state": "out", "site": {"town": town}, "lines": lines}
    written = "Error: the depot is closed." if fails else record | {"extra_days": days}
    stock = f"{chance.randint(1, 40)} of {item} in stock near {postcode}."
    return [
        {"role": "user", "content": asks},
        *call_messages(f"a{hire}", "get_hire", record, hire_id=hire),
        *call_messages(f"b{hire}", "search_stock", stock, item=item, postcode=postcode),
        {"role": "assistant", "content": offers},
        {"role": "user", "content": agrees},
        *call_messages(f"c{hire}", "extend_hire", written, hire_id=hire, days=days),
        {"role": "assistant", "content": claims},
    ]


def goes_wrong(number: int) -> bool:
    return number % 3 == 1


def chat(number: int, requests: int) -> dict:
    """The same each time. Chats are numbered from 1."""
    chance = random.Random(number)
    wording = _GERMAN if number % 5 == 0 else _ENGLISH
    messages = [{"role": "system", "content": INSTRUCTIONS}]
    for left in reversed(range(requests)):
        messages += _request(chance, wording, fails=goes_wrong(number) and left % 10 == 0)
    age = chance.uniform(0, DAYS)
    return {
        "conversation_id": conversation_id(number),
        "started": (LAST_DAY - timedelta(days=age)).isoformat(timespec="seconds"),
        "model": chance.choice(MODELS),
        "version": f"1.{int((DAYS - age) // 15)}",
        "task_id": f"job-{number // 4}",
        "trial": number % 4,
        "reward": int(not goes_wrong(number)),
        "tools": _TOOLS,
        "messages": messages,
    }
