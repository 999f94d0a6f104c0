"""Opening models against the loopback server."""

import asyncio
import functools
import json

from pydantic import BaseModel

from mulligan.core.tools import ToolDefinition
from mulligan.models.hub import Models
from mulligan.models.model import Meter
from mulligan.settings import Settings

ORDER = ToolDefinition(
    name="get_order",
    description="Look up an order.",
    parameters={"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]},
)


class Ruling(BaseModel):
    met: bool


def in_event_loop(test):
    @functools.wraps(test)
    def run(*arguments, **named):
        asyncio.run(test(*arguments, **named))

    return run


def hub(budget=None, requests=None, **settings):
    requests = {"backoff": 0} | (requests or {})
    return Models(Settings(requests=requests, **settings), budget=budget)


def script(*answers):
    """Give these answers in turn, and then the last one for ever."""
    left = list(answers)
    return lambda request: left.pop(0) if len(left) > 1 else left[0]


async def say(model, text="Hello", meter=None):
    chat = model.chat("Be brief.", [ORDER], meter=meter or Meter())
    chat.add_message(text)
    return await chat.reply()


def labelling(by_word):
    """Plays a reader that gives each sentence the labels of the first word that it holds."""

    def play(request):
        lines = request.messages[0].text.splitlines()[1:-1]
        labels = [next((by_word[w] for w in by_word if w in line), []) for line in lines]
        sentences = [{"sentence": n, "labels": each} for n, each in enumerate(labels, start=1)]
        return json.dumps({"sentences": sentences})

    return play
