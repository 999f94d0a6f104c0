"""Each import is right, or says that it is not."""

import json
from pathlib import Path
from random import Random

import pytest

from mulligan.core.conversation import CallStep
from mulligan.ingest.logs import store_of
from mulligan.settings import Misread
from tests.builders import agent, user
from tests.ingest.accounting.strange_logs import SHAPES, Style

TOOLS = ["get_order", "lookupCustomer", "refund", "stock_level", "crm.search", "termin_buchen"]


def known_steps(chance):
    steps = []
    for turn in range(chance.randint(1, 3)):
        steps.append(user(f"And my parcel number {turn}?"))
        code = f"ZX{chance.randrange(10**6)}"
        for tool in chance.sample(TOOLS, chance.randint(0 if turn else 1, 2)):
            given = {"id": chance.randrange(10**6)}
            steps.append(CallStep(tool=tool, arguments=given, result={"tracking": code}))
        steps.append(agent(f"It travels as {code}."))
    return steps


def silently_wrong(shape, seed):
    chance = Random(f"{shape.__name__} {seed}")
    steps, style = known_steps(chance), Style(chance)
    Path("log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in shape(steps, style)))
    with store_of(["log.jsonl"], Misread(), strict=False) as store:
        return [c for c in store.conversations if c.steps != steps and not (c.misread or c.gaps)]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seeds", [range(4), pytest.param(range(4, 60), marks=pytest.mark.slow)])
def test_no_import_is_silently_wrong(shape, seeds):
    assert [seed for seed in seeds if silently_wrong(shape, seed)] == []
