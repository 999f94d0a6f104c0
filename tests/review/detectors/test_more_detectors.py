import pytest

from mulligan.core.conversation import CallStep
from mulligan.core.tools import ToolDefinition
from mulligan.review.detectors import BUILT_IN, examine
from mulligan.review.detectors.reading import Undecided
from tests.builders import agent, call, conversation, tools_of, user

ASK = user("Please cancel order 10482.")
LOOK = call("get_order", {"total": 40.5, "fee": 7, "due": "2031-03-09"}, order_id="10482")
CANCEL = call("cancel_order", "ok", order_id="10482")
MOVE = call("update_address", "ok", order_id="10482", city="Leeds")
REFUSED = call("cancel_order", "Locked", error=True, order_id="10482")
LOST = CallStep(tool="get_order", result_missing=True)
DONE = agent("I've cancelled your order.")
THANKS = user("Thanks.")
GET_ORDER = ToolDefinition(
    name="get_order",
    parameters={"properties": {"order_id": {"type": "string"}}, "required": ["order_id"]},
)

CASES = {
    "unknown-tool": [
        ([call("find_parcel", "Error: unknown tool find_parcel", error=True)], [1]),
        ([call("find_parcel", "Parcel not found", error=True)], []),
        ([call("find_parcel", "Fehler: unbekanntes Werkzeug find_parcel", error=True)], [1]),
    ],
    "invalid-arguments": [
        ([CallStep(tool="get_order", arguments='{"id": ', error=True)], [1]),
        ([CallStep(tool="run_query", arguments="select x", error=True)], []),
        ([LOOK, call("get_order", "No", error=True, id=4)], []),
    ],
    "unsourced-value": [
        ([LOOK, agent("That is $40.50, due on 2031-03-09.")], []),
        ([LOOK, agent("You get $33.50 back, or $81 for two.")], []),
        ([LOOK, agent("You get $612.77 back."), agent("Yes, $612.77.")], [2]),
        ([LOOK, agent("It comes on 2031-04-22.")], [2]),
        ([user("Make it 22 April."), call("update_order", "ok", day="2031-04-22")], []),
        ([user("Make it tomorrow."), call("update_order", "ok", day="2031-04-22")], []),
        ([LOOK, call("issue_refund", "ok", amount=612.77)], [2]),
        ([call("get_bill", {"cents": 161277}), agent("It is €1,612.77.")], []),
        ([LOST, agent("You get $612.77 back.")], []),
    ],
    "false-success": [
        ([ASK, DONE], [2]),
        ([ASK, REFUSED, agent("Your order has been cancelled.")], [3]),
        ([ASK, CANCEL, DONE], []),
        ([ASK, agent("Neither order has been cancelled.")], []),
        ([ASK, agent("Once it has been cancelled, you get an email.")], []),
        ([call("get_order", {"status": "cancelled"}), agent("It has been cancelled.")], []),
        ([call("get_order", {"status": "cancelled"}), agent("Sie wurde storniert.")], []),
        ([call("get_order", {"status": "cancelled"}), DONE], [2]),
        ([call("get_order", {"status": "open"}), agent("Your order has been cancelled.")], [2]),
        ([ASK, call("notify_billing", error=True), agent("Billing now has my request.")], [3]),
    ],
    "ignored-error": [
        ([ASK, REFUSED, agent("All set!")], [3]),
        ([ASK, REFUSED, LOOK, agent("All set!")], [4]),
        ([ASK, REFUSED, agent("I couldn't cancel it.")], []),
        ([ASK, REFUSED, CANCEL, DONE], []),
        ([ASK, REFUSED, agent("It took a moment, but your order is cancelled.")], [3]),
        ([ASK, REFUSED, agent("Leider konnte ich die Bestellung nicht stornieren.")], []),
    ],
    "repeated-write": [
        ([CANCEL, THANKS, CANCEL], [3]),
        ([CANCEL, call("cancel_order", "ok", order_id="20555"), CANCEL], [3]),
        ([MOVE, call("update_address", "ok", order_id="10482", city="York"), MOVE], []),
        ([REFUSED, CANCEL, LOOK, LOOK], []),
    ],
    "raw-tool-syntax": [
        ([agent('<tool_call>{"name": "get_order"}</tool_call>')], [1]),
        ([agent('{"function_call": {"action": "get_order"}}')], [1]),
        ([LOOK, agent('get_order(order_id="10482")')], [2]),
        ([LOOK, agent('Try this:\n```python\nprint("hello")\n```')], []),
    ],
    "blocking-write": [
        ([MOVE, REFUSED, REFUSED], [1]),
        ([MOVE, REFUSED, CANCEL], []),
        ([MOVE, call("cancel_order", "Locked", error=True, order_id="20555")], []),
    ],
    "no-lookup": [
        ([ASK, agent("It is too late."), THANKS], [2]),
        ([ASK, agent("What is your name?")], []),
        ([ASK, LOOK, agent("It is too late."), THANKS], []),
        ([user("Do you sell mp3 players?"), agent("We do."), THANKS], []),
    ],
    "unanswered-question": [
        ([user("Cancel it. How long does the refund take?"), DONE], [2]),
        ([user("How long does the refund take?"), agent("Refunds need five days.")], []),
        ([user("How long does the refund take?")], []),
        ([user("Wie lange dauert die Erstattung?"), agent("Refunds need five days.")], []),
        ([user("返金はいつですか？"), agent("五日ほどかかります。")], []),
    ],
    "hand-off": [
        ([ASK, call("transfer_to_human", "ok")], [2]),
        ([ASK, call("transfer_to_account", "ok")], []),
        ([ASK, call("an_mitarbeiter_übergeben", "ok")], [2]),
        ([ASK, call("转人工", "ok")], [2]),
        ([ASK, call("transferir_a_cuenta", "ok")], []),
    ],
}


def marked(name, *steps, **fields):
    [detector] = [each for each in BUILT_IN if each.name == name]
    talk = conversation(*steps, **fields)
    return [mark.step for mark in examine(detector, talk, tools_of(talk))[0]]


@pytest.mark.parametrize(
    ("name", "steps", "expected"), [(name, *case) for name in CASES for case in CASES[name]]
)
def test_what_is_marked(name, steps, expected):
    assert marked(name, *steps) == expected


@pytest.mark.parametrize("question", ["返金はいつですか", "การคืนเงินใช้เวลานานเท่าไหร่"])
def test_a_question_with_no_spaces_and_no_question_mark_is_undecided(question):
    [detector] = [each for each in BUILT_IN if each.name == "unanswered-question"]
    talk = conversation(user(question), DONE)
    assert examine(detector, talk, tools_of(talk)) == ([], {Undecided.WORDS})


def test_an_undeclared_tool_is_unknown_unless_it_answers():
    assert marked("unknown-tool", LOOK, REFUSED, MOVE, tools=[GET_ORDER]) == [2]


def test_a_declared_schema_judges_arguments():
    steps = LOOK, call("get_order", order_id=10482), call("get_order")
    assert marked("invalid-arguments", *steps, tools=[GET_ORDER]) == [2, 3]
    assert marked("invalid-arguments", *steps, tools=[GET_ORDER], gaps=["no_content"]) == []
