from pathlib import Path

import pytest

from tests.builders import call
from tests.tasks.upkeep_support import STEPS, add, save, shop_task, stored

PARCEL = call("get_parcel", {"parcel_id": "P5001", "state": "lost"}, parcel_id="P5001")
STRANGER = call("get_order", {"order_id": "B2002", "customer_id": "C7002"}, order_id="B2002")


def run(cli):
    cli("evals", "export", "b.json")
    cli("evals", "run", "b.json", "--agent", "tests.tasks.upkeep_support:curious_agent")
    return cli("tasks", "gaps", "--json").json


def fill(cli, *arguments, code=0):
    rows = cli("tasks", "fill", *arguments, "--json", code=code).json
    return {next(iter(row["arguments"].values())): row["reason"] for row in rows}


@pytest.fixture(autouse=True)
def first_gaps(cli, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[3]))
    add("c0", *STEPS)
    save(shop_task())
    return run(cli)


def test_gaps_are_listed_by_how_often_they_were_wanted(cli, first_gaps):
    rows = [(*g["arguments"].values(), g["wanted"], g["after_write"]) for g in first_gaps]
    assert rows == [("P5001", 2, 0), ("A1001", 1, 1), ("B2002", 1, 0)]
    assert "own write" in cli("tasks", "gaps").out


def test_newer_conversations_fill_only_what_the_task_can_reach(cli):
    add("c1", PARCEL, STRANGER)
    reasons = fill(cli)
    assert reasons["P5001"] is None
    assert "another customer" in reasons["B2002"]
    assert "own write" in reasons["A1001"]
    entry = stored().recording[-1]
    assert (entry.origin, entry.conversation, entry.result) == ("borrowed", "c1", PARCEL.result)
    assert fill(cli, "refund", "--from", "c1")["B2002"] is None
    assert [gap["arguments"] for gap in run(cli)] == [{"order_id": "A1001"}]


def test_touched_and_disagreeing_results_are_not_taken(cli):
    add("c1", call("cancel_parcel", "ok", parcel_id="P5001"), PARCEL)
    assert "untouched" in fill(cli, "refund", "--from", "c1", code=1)["P5001"]
    add("c2", PARCEL)
    add("c3", call("get_parcel", {"state": "found"}, parcel_id="P5001"))
    assert "disagree" in fill(cli, code=1)["P5001"]
    assert stored() == shop_task()


def test_an_anonymised_task_is_filled_by_hand_only(cli):
    save(shop_task(anonymised=True))
    add("c1", PARCEL)
    assert "anonymised" in fill(cli, "refund", "--from", "c1", code=1)["P5001"]
    assert "Export again" in cli("tasks", "fill", "refund", "get_parcel", "--result", "null").out
    Path("r.json").write_text('{"state": "late"}')
    fill(cli, "refund", "get_parcel", "--result", "@r.json")
    assert [(e.origin, e.result) for e in stored().recording[3:]] == [
        ("by hand", {"state": "late"})
    ]


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["refund_order", "--result", "1"], "only lookups"),
        (["get_parcels", "--result", "1"], "Did you mean"),
        (["get_parcel", "--result", "{"], "not valid JSON"),
        (["get_order", "--result", "1"], "--arguments"),
        (["get_order", "--arguments", '{"id": 1}', "--result", "1"], "not arguments of"),
    ],
)
def test_bad_input_is_refused(cli, arguments, problem):
    assert problem in cli("tasks", "fill", "refund", *arguments, code=2).err
    assert stored() == shop_task()
