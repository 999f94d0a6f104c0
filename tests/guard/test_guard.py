import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest

from mulligan import MulliganError, guard, guard_reply

VERIFY = {
    "name": "Reset without verifying",
    "definition": "Verify the employee before a reset.",
    "tool": "reset",
    "require": 'calls.exists(c, c.tool == "verify" && c.args.id == args.id && c.result.verified)',
}
WITHIN = {
    "name": "Too much",
    "tool": "refund",
    "require": "args.amount <= seen.order[args.order].total",
}
FIRST = {"name": "Verify first", "never": "reset", "before": "verify"}
ONCE = {"name": "Once", "tool": "refund", "require": '!calls.exists(c, c.tool == "refund")'}
WHOLE = {"name": "Says goodbye", "check": {"says": "bye"}}
HELLO = [{"role": "user", "content": "Hello."}]


def asked(*calls):
    """One message that asks for each tool with its arguments."""
    functions = [{"name": tool, "arguments": json.dumps(arguments)} for tool, arguments in calls]
    listed = [{"id": f"c{n}", "type": "function", "function": f} for n, f in enumerate(functions)]
    return {"role": "assistant", "content": None, "tool_calls": listed}


def made(tool, result, **arguments):
    content = result if isinstance(result, str) else json.dumps(result)
    return [asked((tool, arguments)), {"role": "tool", "tool_call_id": "c0", "content": content}]


def write_rules(*rules, name="mulligan.toml"):
    tables = ("".join(f"{key} = {json.dumps(v)}\n" for key, v in rule.items()) for rule in rules)
    Path(name).write_text("".join(f"[[review.rules]]\n{table}" for table in tables))


def states(breaches):
    return [(each.rule, each.state) for each in breaches]


@pytest.mark.parametrize("in_messages", [False, True])
@pytest.mark.parametrize(
    ("earlier", "allowed"),
    [
        ([], False),
        (made("verify", {"verified": True}, id="E1"), True),
        (made("verify", {"verified": False}, id="E1"), False),
        (made("verify", {"verified": True}, id="E2"), False),
    ],
)
def test_a_reset_needs_that_employee_verified(earlier, allowed, in_messages):
    write_rules(VERIFY)
    messages = [*HELLO, *earlier, *[asked(("reset", {"id": "E1"}))] * in_messages]
    for arguments in ({"id": "E1"}, '{"id": "E1"}'):
        breaches = guard(messages, "reset", arguments)
        assert [each.rule for each in breaches] == [VERIFY["name"]] * (not allowed)
        assert (VERIFY["definition"] in breaches.message) is not allowed
    assert guard(messages, "verify", {"id": "E1"}) == []


@pytest.mark.parametrize(
    "result",
    [
        "Error: no such id",
        {"error": "down"},
        "{'success': False}",
        "{'error': 'down'}",
        "Der Mitarbeiter wurde nicht gefunden.",
    ],
)
def test_a_call_that_failed_is_told_as_on_import(result):
    assert guard([*HELLO, *made("verify", result)], "reset", {}, [FIRST])
    assert not guard([*HELLO, *made("verify", "ok")], "reset", {}, [FIRST])


def test_a_call_that_the_guard_stopped_does_not_count_as_made():
    rules = [FIRST, {"name": "No verifying", "never": "verify"}]
    told = guard(HELLO, "verify", {}, rules).message
    assert states(guard([*HELLO, *made("verify", told)], "reset", {}, rules)) == [
        ("Verify first", "breaks")
    ]


def test_calls_asked_for_together_neither_vouch_for_nor_hide_from_each_other():
    assert guard([*HELLO, asked(("verify", {}), ("reset", {}))], "reset", {}, [FIRST])
    twice = [*HELLO, asked(("refund", {"n": 1}), ("refund", {"n": 2}))]
    assert not guard(twice, "refund", {"n": 1}, [ONCE])
    assert states(guard(twice, "refund", {"n": 2}, [ONCE])) == [("Once", "breaks")]
    assert not guard(
        [*HELLO, asked(("refund", {"n": 1}))], "refund", {"n": 1, "default": 0}, [ONCE]
    )


def test_an_earlier_turns_call_with_no_result_is_not_taken_as_done_or_as_undone():
    lost = [*HELLO, asked(("verify", {}), ("refund", {})), *HELLO]
    assert states(guard(lost, "reset", {}, [FIRST])) == [("Verify first", "undecided")]
    assert states(guard(lost, "refund", {}, [ONCE])) == [("Once", "undecided")]
    assert not guard([*lost, *made("verify", "ok")], "reset", {}, [FIRST])


def test_an_undecided_rule_stops_the_call():
    breaches = guard(HELLO, "refund", {"order": "A1", "amount": 5}, [WITHIN])
    assert states(breaches) == [("Too much", "undecided")]
    assert "look" in breaches.message.lower()


def test_a_broken_rule_stops_the_call_and_is_logged(caplog):
    seen = [*HELLO, *made("get", {"order": "A1", "total": 5})]
    breaches = guard(seen, "refund", {"order": "A1", "amount": ["5"]}, [WITHIN])
    assert states(breaches) == [("Too much", "broken")]
    assert '"Too much" is broken' in caplog.text


def test_arguments_that_do_not_parse_get_nothing_through():
    assert guard(HELLO, "refund", '{"order": "A1", "amou', [WITHIN])


def test_the_message_quotes_nothing_from_the_conversation():
    seen = [*HELLO, *made("get", {"order": "A1", "total": 7341})]
    [breach] = guard(seen, "refund", {"order": "A1", "amount": 9000}, [WITHIN])
    assert "7341" in breach.reason
    assert "7341" not in breach.message + str(breach) + repr(breach)


def test_a_check_rule_is_left_out_aloud(caplog):
    write_rules(FIRST, WHOLE | {"check": None})
    Path("mulligan.toml").write_text(
        Path("mulligan.toml").read_text().replace("null", '{says = "bye"}')
    )
    assert states(guard(HELLO, "reset", {})) == [("Verify first", "breaks")]
    assert "Says goodbye" in caplog.text


@pytest.mark.parametrize("rules", [None, [], [WHOLE], "absent.toml"])
def test_with_no_rule_to_go_by_it_raises(rules):
    with pytest.raises(MulliganError, match=r"no rule|absent\.toml"):
        guard(HELLO, "reset", {}, rules)


@pytest.mark.parametrize(
    ("messages", "tool", "rules", "problem"),
    [
        ([*HELLO, 7], "reset", [FIRST], "message 2"),
        ("Hello", "reset", [FIRST], "not a list"),
        (HELLO, print, [FIRST], "tool's name"),
        (HELLO, "reset", [{"name": "x"}], "exactly one"),
    ],
)
def test_bad_input_raises(messages, tool, rules, problem):
    with pytest.raises(MulliganError, match=problem):
        guard(messages, tool, {}, rules)


def test_an_edit_of_the_file_counts_at_once():
    write_rules(FIRST, name="policy.toml")
    assert guard(HELLO, "reset", {}, "policy.toml")
    write_rules(FIRST | {"never": "erase"}, name="policy.toml")
    assert not guard(HELLO, "reset", {}, Path("policy.toml"))


def test_now_is_the_clocks_unless_it_is_given():
    rules = [{"name": "Late", "tool": "book", "require": 'now < timestamp("2020-01-01T00:00:00Z")'}]
    assert states(guard(HELLO, "book", {}, rules)) == [("Late", "breaks")]
    for now in ("2019-05-01T10:00:00", datetime(2019, 5, 1, tzinfo=UTC)):
        assert not guard(HELLO, "book", {}, rules, now=now)


def test_a_reply_is_held_to_the_rules_on_words():
    require = '!text.contains("Dana") || calls.exists(c, c.tool == "verify")'
    write_rules({"name": "Name too early", "require": require}, FIRST)
    assert states(guard_reply(HELLO, "Hi Dana.")) == [("Name too early", "breaks")]
    assert not guard_reply(HELLO, "Who is calling?")
    assert not guard_reply([*HELLO, *made("verify", "ok")], "Hi Dana.")
    with Path("mulligan.toml").open("a") as file:
        print('[tools.send]\nkind = "reply"', file=file, flush=True)
        with pytest.raises(MulliganError, match="reply_argument"):
            guard(HELLO, "send", {"body": "Hi Dana."})
        print('reply_argument = "body"', file=file)
    assert states(guard(HELLO, "send", {"body": "Hi Dana."})) == [("Name too early", "breaks")]
    with pytest.raises(MulliganError, match="no rule"):
        guard_reply(HELLO, "Hi Dana.", [FIRST])


def test_threads_do_not_see_each_others_conversations():
    write_rules(WITHIN)

    def stopped(total):
        seen = [*HELLO, *made("get", {"order": "A1", "total": total})]
        return bool(guard(seen, "refund", {"order": "A1", "amount": 100}))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(stopped, range(200))) == [total < 100 for total in range(200)]


@pytest.mark.slow
def test_it_needs_no_store_and_no_models_client():
    write_rules(VERIFY)
    code = (
        "import sys, mulligan; assert mulligan.guard([], 'reset', {'id': 1}); print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"sqlalchemy", "httpx", "pydantic_ai", "mulligan.evals"} & {*loaded.stdout.split()}
    assert [path.name for path in Path().iterdir()] == ["mulligan.toml"]


def test_a_decimal_argument_is_a_number():
    rules = [{"name": "Limit", "tool": "pay", "require": "args.parts[0].amount <= 99.9"}]
    for amount, states in (("99.90", []), ("99.91", ["breaks"])):
        breaches = guard([], "pay", {"parts": [{"amount": Decimal(amount)}]}, rules)
        assert [each.state for each in breaches] == states
