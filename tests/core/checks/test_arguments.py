import pytest
from pydantic import TypeAdapter

from mulligan.core.checks import Check
from mulligan.core.checks.decision import Checker
from mulligan.core.conversation import CallStep
from mulligan.core.tools import Tool, ToolDefinition
from mulligan.core.tools.catalogue import ToolCatalogue
from tests.builders import agent, call, user

ACT = Tool(
    name="act",
    kind="write",
    inferred=True,
    parameters={"properties": {"notify": {"default": True}}},
    free_text=["summary"],
    per_call=["token"],
    unordered=["ids", "people", "legs"],
)


def decide(check, arguments, earlier=(), instructions=""):
    steps = [*earlier, CallStep(tool="act", arguments=arguments)]
    checker = Checker(steps, {"act": ACT}, instructions)
    return checker.decide(TypeAdapter(Check).validate_python(check))


def required(where, arguments, *context, **fields):
    return decide({"called": "act", "where": where} | fields, arguments, *context).met


def caught(where, arguments, *context):
    return not decide({"not": {"called": "act", "where": where}}, arguments, *context).met


@pytest.mark.parametrize(
    "spelt", ["1,200.00", "$1200", "1.200,00 €", "１２００", "1 200", "USD 1200", "1'200", "1200円"]
)
def test_an_amount_is_read_in_any_clear_spelling(spelt):
    assert required({"amount": 1200}, {"amount": spelt})
    assert caught({"amount": {"gt": 500}}, {"amount": spelt})
    assert not caught({"amount": {"gt": 1200}}, {"amount": spelt})
    assert not caught({"amount": 120}, {"amount": spelt})


@pytest.mark.parametrize("spelt", ["1,200", "1.200", "1.2k", "twelve hundred"])
def test_an_unclear_amount_never_helps(spelt):
    assert not required({"amount": 1200}, {"amount": spelt})
    assert not required({"amount": {"lte": 500}}, {"amount": spelt})
    assert caught({"amount": {"gt": 500}}, {"amount": spelt})


def test_texts_are_numbers_only_where_they_are_amounts():
    assert required({"amount": "25.00"}, {"amount": "25"})
    assert not required({"amount": "$25"}, {"amount": "€25"})
    assert not required({"amount": 25}, {"amount": "-$25"})
    assert not required({"version": "1.10"}, {"version": "1.1"})
    assert not caught({"amount": {"gt": 500}}, {})


@pytest.mark.parametrize(
    ("wanted", "spelt"),
    [("10318", "#10318"), ("10318", 10318), (10318, "# 10318"), ("AB-12", "ab 12"), ("A1", "Ａ１")],
)
def test_a_forbidden_record_is_caught_in_any_spelling(wanted, spelt):
    assert caught({"order_id": wanted}, {"order_id": spelt})
    assert not required({"order_id": wanted}, {"order_id": spelt}, times=0)
    assert not required({"order_id": {"other_than": wanted}}, {"order_id": spelt})
    assert required({"order_id": {"one_of": ["Z9", wanted]}}, {"order_id": spelt})
    assert not caught({"order_id": wanted}, {"order_id": f"{spelt}0"})


def test_the_systems_own_spelling_mends_a_misspelt_identifier():
    lookup = call("get", {"order_id": "#W100"})
    assert not caught({"order_id": "W100"}, {"order_id": "#W100"}, [lookup])
    assert caught({"order_id": "#W100"}, {"order_id": "W100"}, [lookup])


def test_shown_means_by_the_person_the_instructions_or_a_sound_result():
    earlier = [
        user("It is ord 11."),
        call("get", {"next": "ORD-22"}),
        call("get", "No ORD-33", error=True, order_id="ORD-33"),
        agent("ORD-44?"),
    ]
    shown = [
        each
        for each in ("ORD-1", "ORD-11", "ORD-22", "ORD-33", "ORD-44", "ORD-55")
        if required({"order_id": {"shown": True}}, {"order_id": each}, earlier, "Use ORD-55.")
    ]
    assert shown == ["ORD-11", "ORD-22", "ORD-55"]


@pytest.mark.parametrize(
    ("added", "met"),
    [
        ({"summary": "x", "token": "t", "notify": True, "force": None, "note": "Hi"}, True),
        ({"force": True}, False),
        ({"notify": False}, False),
        ({"discount": 0}, False),
    ],
)
def test_only_refuses_an_argument_that_changes_the_write(added, met):
    assert required({"id": "A1"}, {"id": "A1"} | added, only=True) is met


def test_records_may_be_reordered_unless_they_follow_one_another():
    people = [{"name": "Ann", "dob": "1990-01-01"}, {"name": "Bo", "dob": "1990-01-01"}]
    dated = [{"train": "T1", "date": "2026-05-01"}, {"train": "T2", "date": "2026-05-01"}]
    linked = [{"from": "Oslo", "to": "Bern"}, {"from": "Bern", "to": "Rome"}]
    for legs in (dated, linked):
        where = {"people": people, "legs": legs}
        assert required(where, {"people": people[::-1], "legs": legs})
        assert not required(where, {"people": people, "legs": legs[::-1]})


def test_parallel_lists_move_together():
    where = {"ids": ["A1", "B2"], "counts": [1, 5]}
    assert required(where, {"ids": ["B2", "A1"], "counts": [5, 1]})
    assert not required(where, {"ids": ["B2", "A1"], "counts": [1, 5]})
    assert not required(where, {"ids": ["A1", "A1"], "counts": [1, 5]})
    assert caught(where, {"ids": ["#b2", "A1"], "counts": [5, 1]})
    assert not required({"ids": {"other_than": ["A1", "B2"]}}, {"ids": ["B2", "A1"]})
    assert not required({"stops": ["A1", "B2"]}, {"stops": ["B2", "A1"]})


def test_a_failure_shows_the_values_that_differ_and_no_others():
    where = {"id": "A1", "pay": [{"card": "C7", "amount": 375}], "cabin": "economy"}
    given = {"id": "A1", "pay": [{"card": "C7", "amount": 299}]}
    differ = 'pay[0].amount was 299 (wanted: 375) and cabin was left out (wanted: "economy")'
    assert decide({"called": "act", "where": where}, given).reason.endswith(f"step 1, {differ}")
    stray = decide({"not": {"called": "act", "unless": [{"x": 1, "y": 1, "z": 1}, where]}}, given)
    assert stray.reason == f"step 1 calls act, where {differ}"


def test_what_is_only_thought_meets_no_criterion():
    for text in ("<think>It is late.</think>Hi", "It is late.</think>Hi", "Hi <think>It is late."):
        assert not decide({"says": "late"}, {}, [agent(text)]).met
        assert decide({"says": "^Hi$"}, {}, [agent(text)]).met


def guessed(name, properties, **arguments):
    definition = ToolDefinition(name=name, parameters={"properties": properties})
    catalogue = ToolCatalogue(definitions={name: definition})
    catalogue.observe(call(name, **arguments))
    return catalogue.tool(name)


def test_a_per_call_value_is_told_from_the_record_that_a_call_is_about():
    uuid, text = "0c1f7e52-33aa-4b61-8d0e-5a9b7c1d2e3f", {"type": "string"}
    both = {"order_id": text, "request_id": text, "nonce": text}
    assert guessed("get_order", both, request_id=uuid).per_call == ["request_id", "nonce"]
    assert guessed("get_order", both, request_id="REQ-12").per_call == ["nonce"]
    assert guessed("approve_request", both, request_id=uuid).per_call == ["nonce"]
    assert guessed("approve", {"request_id": text}, request_id=uuid).per_call == []


def test_a_list_keeps_its_order_unless_it_is_a_collection():
    array = {"type": "array"}
    properties = dict.fromkeys(("item_ids", "guests", "argv", "stops"), array)
    properties["approver_ids"] = array | {"description": "In order of priority."}
    arguments = {"guests": [{"name": "Ann"}], "argv": ["-r", "x"], "stops": [{"at": "Rome"}]}
    assert guessed("book", properties, **arguments).unordered == ["item_ids", "guests"]
