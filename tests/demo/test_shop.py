import json

import pytest

from mulligan.demo.shop.customers import open_shop
from mulligan.demo.shop.production import write_log
from mulligan.demo.shop.records import TOOLS


@pytest.fixture
def example(shared):
    path = shared / "examples" / "shipping-fee.benchmark.json"
    return json.loads(path.read_text(encoding="utf-8"))["tasks"][0]


def without_prose(value):
    if isinstance(value, list):
        return [without_prose(inner) for inner in value]
    return {key: "" if key in ("title", "body") else inner for key, inner in value.items()}


def test_the_tools_are_the_examples(example):
    ours = {tool["function"]["name"]: tool["function"]["parameters"] for tool in TOOLS}
    assert ours == {tool["name"]: tool["parameters"] for tool in example["tools"]}


def test_the_shop_holds_the_facts_of_the_examples_story(example):
    shop, threads = open_shop()
    for call in example["recording"]:
        result = shop.call(threads[0].ticket_id, call["tool"], call["arguments"])
        assert without_prose(result) == without_prose(call["result"])


@pytest.mark.parametrize(
    ("tool", "arguments", "error"),
    [
        ("get_order", {"order_id": "1"}, "not_found"),
        ("list_orders", {"customer_id": "C-0"}, "not_found"),
        ("get_order", {}, "invalid_arguments"),
        ("get_order", {"order_id": 10482}, "invalid_arguments"),
        ("create_task", {"team": "legal", "details": "Help."}, "invalid_arguments"),
        ("refund", {}, "unknown_tool"),
    ],
)
def test_a_bad_call_gets_an_error_and_changes_nothing(tool, arguments, error):
    shop, threads = open_shop()
    assert shop.call(threads[0].ticket_id, tool, arguments) == {"error": error}
    assert shop == open_shop()[0]


def test_the_log_is_the_same_every_time_and_marked_synthetic(tmp_path):
    first, second = tmp_path / "first.jsonl", tmp_path / "second.jsonl"
    write_log(first)
    write_log(second)
    assert first.read_bytes() == second.read_bytes()
    logs = [json.loads(line) for line in first.read_text(encoding="utf-8").splitlines()]
    assert len({log["id"] for log in logs}) == len(logs) >= 36
    for log in logs:
        system, email, *_ = log["messages"]
        assert system["role"] == "system"
        assert "synthetic" in email["content"]
