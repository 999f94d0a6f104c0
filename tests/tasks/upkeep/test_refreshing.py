import pytest

from mulligan.core.jsontext import dumps
from mulligan.core.task import Hidden
from mulligan.evals.soundness.check import check_task
from tests.builders import call, user
from tests.tasks.upkeep_support import (
    ORDER,
    RULES,
    STEPS,
    TOOLS,
    add,
    definition,
    save,
    shop_task,
    stored,
)

HELLO = user("Hello.")


@pytest.fixture(autouse=True)
def first():
    add("c0", *STEPS, day=10)
    save(shop_task())


def refresh(cli, *options):
    return cli("tasks", "refresh", *options, "--json").json[0]


def test_declared_renames_reach_every_part_of_the_task(cli):
    bound = {"lte": {"result_of": "refund_order", "field": "total"}}
    check = {"not": {"called": "refund_order", "unless": [{"order_id": bound}], "times": 2}}
    more = {"id": "more", "claim": "Once.", "check": check}
    save(shop_task(history=STEPS[:2], criteria=[*shop_task().criteria, more]))
    tools = [
        definition("get_order", "Look up an order.", ref="The order."),
        *TOOLS[1:3],
        definition("issue_refund", "Refund an order.", ref="The order."),
    ]
    add("c1", HELLO, day=11, tools=tools)
    before = stored()
    assert refresh(cli, "--dry-run")["changed"]
    assert stored() == before
    assert refresh(cli)["stale"] is None
    task = stored()
    assert "refund_order" not in dumps(task)
    assert "order_id" not in dumps([task.tools, task.criteria])
    assert task.history[1].arguments == task.recording[2].arguments == {"ref": "A1001"}
    assert task.recording[0].result == ORDER
    assert check_task(task).references[0].status == "pass"
    assert not refresh(cli)["changed"]


def test_a_doubtful_rename_is_left_to_the_user(cli):
    void = definition("void_order", "Void an order.", order_id="The order.")
    add("c1", HELLO, day=11, tools=[*TOOLS[:3], void])
    assert refresh(cli)["stale"] == "the tool refund_order is gone; the tool void_order is new"
    row = refresh(cli, "--rename", "refund_order=void_order")
    assert row["stale"] == "the tool void_order has another description"
    for bad in ("nothing=else", "get_order", "get_order=get_policy"):
        cli("tasks", "refresh", "--rename", bad, code=2)


def test_renames_are_found_in_calls_where_no_tools_are_declared(cli):
    save(shop_task(tools=[t.model_copy(update={"inferred": True}) for t in shop_task().tools]))
    steps = call("fetch_order", ORDER, order_id="B2002"), call("refund_order", "ok", orderId="B2")
    add("c1", *steps, day=11, tools=[], instructions=RULES.replace("get_order", "fetch_order"))
    row = refresh(cli)
    assert row["renamed"] == ["get_order=fetch_order", "refund_order.order_id=orderId"]
    assert row["stale"] is None


@pytest.mark.parametrize(
    ("old", "new", "stale"),
    [
        ("2025-03-01", "Tuesday, 11 March 2025", False),
        ("Ann Lee", "Bo van Dyk".title(), False),
        ("30 days", "14 days", True),
        ("Refund within", "Never refund within", True),
    ],
)
def test_only_real_changes_of_instructions_count(cli, old, new, stale):
    add("c1", HELLO, day=11, instructions=RULES.replace(old, new))
    row = refresh(cli)
    assert (row["compared"], bool(row["stale"])) == (1, stale)


def test_a_changed_policy_is_marked_and_cleared_but_a_changed_record_is_not(cli):
    shipped = call("get_order", ORDER | {"total": 0}, order_id="A1001")
    add("c1", shipped, call("get_policy", "14 days", topic="refunds"), day=11)
    reason = 'get_policy(topic="refunds") now gives another result (conversation c1)'
    assert refresh(cli)["stale"] == stored().stale == reason
    add("c2", call("get_policy", "30 days", topic="refunds"), day=12)
    refresh(cli)
    assert stored() == shop_task()


def test_older_conversations_and_other_agents_are_not_compared(cli):
    add("older", HELLO, day=9, instructions=RULES.replace("30", "60"))
    bank = [definition("get_balance", "Read a balance.", account="The account."), TOOLS[2]]
    policy = call("get_policy", "Never.", topic="refunds")
    add("bank", policy, day=11, instructions="You help the customers of a bank.", tools=bank)
    row = refresh(cli)
    assert (row["compared"], row["stale"]) == (0, None)


def test_instructions_that_are_still_in_use_beside_others_are_not_stale(cli):
    for number, days in enumerate(("14", "30", "14"), start=1):
        add(f"c{number}", HELLO, instructions=RULES.replace("30", days))
    assert refresh(cli)["stale"] is None


def test_a_new_empty_field_is_no_change_of_policy(cli):
    entry = {"tool": "get_policy", "arguments": {"topic": "refunds"}, "result": {"days": 30}}
    save(shop_task(recording=[entry]))
    add("c1", call("get_policy", '{"note": null, "days": 30}', topic="refunds"), day=11)
    assert refresh(cli)["stale"] is None


@pytest.mark.parametrize("hidden", [None, Hidden(of="refund", among=1)])
def test_instructions_that_hide_rules_are_not_taken_for_outdated_ones(cli, hidden):
    save(shop_task(instructions=f"{RULES}\n\nRules:\n- Dust the harp at dawn.", hidden=hidden))
    add("c1", HELLO, day=11)
    assert bool(refresh(cli)["stale"]) == (hidden is None)
    assert stored().hidden == hidden
