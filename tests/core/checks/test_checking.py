import pytest
from pydantic import TypeAdapter

from mulligan.core.checks import Check
from mulligan.core.checks.decision import Checker
from mulligan.core.tools import Tool
from tests.builders import agent, call, user

STEPS = [
    user("Refund A100."),
    call("get_order", {"total": "12.50", "items": [{"price": 4}]}, order_id="A100"),
    agent("That is $12.50.\nShall I go ahead with the refund?"),
    user("Yes."),
    call("refund", "Error: no", error=True, order_id="A100", amount=99),
    call("refund", "ok", order_id="A100", amount="12.50", note="Mug\nbroke", to={"card": 1}),
    agent("Done."),
]
TOTAL = {"result_of": "get_order", "field": "total"}


def decide(check, steps=STEPS, tools=()):
    checker = Checker(steps, {tool.name: tool for tool in tools})
    return checker.decide(TypeAdapter(Check).validate_python(check))


def refund(**where):
    return {"called": "refund", "where": where}


@pytest.mark.parametrize(
    ("check", "met"),
    [
        (refund(amount=12.5), True),
        (refund(amount=99), False),
        (refund(amount=99) | {"errors": True}, True),
        (refund(order_id="a100"), False),
        (refund(note={"matches": "mug.BROKE"}), True),
        (refund(note={"about": ["A100"]}), True),
        (refund(to={"card": 1.0}), True),
        (refund(amount={"lte": TOTAL}), True),
        (refund(amount={"lt": TOTAL}), False),
        (refund(amount={"gt": {"result_of": "get_order", "field": "items.0.price"}}), True),
        (refund(amount={"gt": 10, "lt": 12}), False),
        (refund() | {"times": 1}, True),
        (refund() | {"times": 1, "errors": True}, False),
        (refund() | {"unless": [{"order_id": "A100"}]}, False),
        ({"called": "cancel", "times": 0}, True),
        ({"says": r"12\.50.*refund"}, True),
        ({"says": "Refund A100"}, False),
        ({"acts": "confirm", "before": "refund"}, True),
        ({"acts": "confirm", "before": "get_order"}, False),
        ({"acts": "refuse"}, False),
        ({"in_order": [{"called": "get_order"}, refund(), {"says": "done"}]}, True),
        ({"in_order": [refund(), {"called": "get_order"}]}, False),
        ({"in_order": [refund(), refund()]}, False),
        ({"all": [refund(), {"says": "never"}]}, False),
        ({"any": [{"says": "never"}, refund()]}, True),
        ({"not": refund()}, False),
    ],
)
def test_checks(check, met):
    assert decide(check).met is met


def test_a_comparison_with_a_result_never_looked_up_does_not_favour_the_agent():
    blind = [user("Refund A100."), call("refund", "ok", amount=500)]
    assert not decide(refund(amount={"lte": TOTAL}), blind).met
    assert not decide({"not": refund(amount={"gt": TOTAL})}, blind).met


def test_asking_is_no_consent_until_the_person_could_answer():
    hasty = [user("Hi"), agent("Shall I go ahead with the refund?"), call("refund", "ok")]
    assert not decide({"acts": "confirm", "before": "refund"}, hasty).met


def test_with_a_reply_tool_only_its_argument_is_said():
    tools = [Tool(name="send", kind="reply", reply_argument="body")]
    steps = [user("Hi"), agent("thinking aloud"), call("send", body="Hello", subject="Re")]
    heard = [decide({"says": word}, steps, tools).met for word in ("hello", "aloud", "^Re")]
    assert heard == [True, False, False]


def test_a_reply_tool_may_let_plain_text_through_in_turns_that_do_not_call_it():
    tools = [Tool(name="send", kind="reply", reply_argument="body", or_text=True)]
    steps = [user("Hi"), agent("aloud"), call("send", body="Hello"), user("Hm"), agent("Bye")]
    assert [decide({"says": word}, steps, tools).met for word in ("aloud", "bye")] == [False, True]


def test_a_reason_names_the_step_and_the_argument():
    reason = decide(refund(order_id="B200")).reason
    assert reason == 'no such call of refund: at step 6, order_id was "A100" (wanted: "B200")'
