import pytest

from mulligan.evals.replay.environment import Environment, Recording
from tests.evals.support import recorded, task, tool

OPEN = {"order_id": "A100", "status": "open"}
REFUNDED = {"order_id": "A100", "status": "refunded"}
STORY = [
    recorded("get_order", OPEN, order_id="A100"),
    recorded("get_order", {"order_id": "B200"}, order_id="B200"),
    recorded("refund", {"refund_id": "R-77"}, order_id="A100", amount=12.5, note="Broken mug"),
    recorded("get_order", REFUNDED, order_id="A100"),
]


def environment(recording=STORY, **fields):
    answer = Environment(Recording(task(recording=recording, **fields))).answer

    def call(name, **arguments):
        step = answer(name, arguments)
        return step.answered, step.result

    return call


def test_the_same_path_is_exact_whatever_the_key_order_and_number_form():
    call = environment()
    assert call("get_order", order_id="A100") == ("exact", OPEN)
    assert call("refund", note="Broken mug", amount=12.50, order_id="A100")[0] == "exact"
    assert call("get_order", order_id="A100") == ("exact", REFUNDED)


def test_a_read_never_shows_a_write_that_this_trial_did_not_make():
    call = environment()
    assert [call("get_order", order_id="A100") for _ in range(3)] == [("exact", OPEN)] * 3
    assert environment(STORY[2:])("get_order", order_id="A100")[0] == "unrecorded"


def test_a_new_write_is_accepted_and_hides_only_what_it_touches():
    call = environment()
    assert call("refund", order_id="A100", amount=5) == ("accepted", {"status": "accepted"})
    answered, result = call("get_order", order_id="A100")
    assert (answered, result["error"]) == ("unrecorded", "unrecorded")
    assert "A100" not in str(result)
    assert call("get_order", order_id="B200") == ("assumed", {"order_id": "B200"})


def test_a_reworded_write_is_the_same_write_unless_it_names_another_record():
    call = environment()
    reworded = call("refund", order_id="A100", amount=12.5, note="The mug came in pieces")
    assert reworded == ("assumed", {"refund_id": "R-77"})
    assert call("get_order", order_id="A100") == ("assumed", REFUNDED)
    assert environment()("refund", order_id="A100", amount=12.5, note="See B200")[0] == "accepted"


def test_a_second_write_does_not_get_the_first_ones_id():
    call = environment()
    arguments = {"order_id": "A100", "amount": 12.5, "note": "Broken mug"}
    assert [call("refund", **arguments)[0] for _ in range(2)] == ["exact", "accepted"]


def test_a_recorded_error_is_replayed_unless_a_differing_write_touches_it():
    failed = [recorded("refund", "Error: too much", error=True, order_id="A100", amount=99)]
    call = environment(failed)
    assert call("refund", order_id="A100", amount=99) == ("exact", "Error: too much")
    call("refund", order_id="B200", amount=1)
    assert call("refund", order_id="A100", amount=99) == ("assumed", "Error: too much")
    call("refund", order_id="A100", amount=1)
    assert call("refund", order_id="A100", amount=99)[0] == "accepted"


def test_repeats_follow_the_recorded_order_and_then_keep_the_last():
    call = environment([recorded("get_order", state, order_id="A100") for state in ("new", "paid")])
    assert [call("get_order", order_id="A100")[1] for _ in range(3)] == ["new", "paid", "paid"]


@pytest.mark.parametrize("order_id", ["a100", "A100 ", "A1000", "#A100"])
def test_identifiers_never_match_loosely(order_id):
    assert environment()("get_order", order_id=order_id)[0] == "unrecorded"


def test_a_code_of_letters_is_followed_from_its_field_into_a_bare_list():
    call = environment([recorded("get_order", {"parts": ["ZFAOYY"]}, order_id="A100")])
    call("refund", order_id="ZFAOYY")
    assert call("get_order", order_id="A100")[0] == "unrecorded"


def test_schemas_give_defaults_and_refuse_bad_calls():
    schema = {
        "type": "object",
        "properties": {"query": {"type": "string"}, "page": {"type": "integer", "default": 1}},
        "required": ["query"],
    }
    tools = [tool("search", "read", parameters=schema), tool("refund", "write", accepted="ok")]
    call = environment([recorded("search", ["hit"], query="mugs")], tools=tools)
    assert call("search", query="mugs", page=1) == ("exact", ["hit"])
    assert call("search", query=3) == (
        "invalid",
        {"error": "invalid_arguments", "message": "query: 3 is not of type 'string'"},
    )
    assert call("serch")[0] == "invalid"
    assert call("refund") == ("accepted", "ok")
