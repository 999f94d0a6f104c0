import random

import pytest

from mulligan.core.cel.scope import Evaluation
from mulligan.core.conversation import CallStep
from mulligan.core.rules import Rule
from mulligan.core.rules.referee import rulings, rulings_on_log
from tests.builders import agent, call, conversation, user

VERIFIED = (
    'calls.exists(c, c.tool == "verify" && c.args.employee_id == args.employee_id'
    " && c.result.verified)"
)
RESET = call("reset", "ok", employee_id="E-1")
ORDER = call("get_order", {"order_id": "#7", "status": "open", "total": 5}, order_id="#7")
CANCEL = call("cancel", "ok", order_id="7")


def verify(result, id="E-1", **more):
    return CallStep(tool="verify", arguments={"employee_id": id}, result=result, **more)


def last(require, *steps):
    rule = Rule(name="Ours", tool=getattr(steps[-1], "tool", None), require=require)
    return list(rulings([rule], steps))[-1]


@pytest.mark.parametrize(
    ("earlier", "verdict", "evidence"),
    [
        ([], "breaks", []),
        ([verify({"verified": False}), ORDER], "breaks", [1]),
        ([ORDER, verify({"verified": True}, "E-2")], "breaks", [2]),
        ([verify({"verified": True}, error=True)], "breaks", []),
        ([verify({"verified": True}, by="user")], "breaks", []),
        ([verify({}), verify('{"verified": true}'), verify("Busy")], "holds", [2]),
        ([verify({})], "undecided", [1]),
        ([verify(None, result_missing=True)], "undecided", [1]),
        ([verify({"verified": True}, answered="accepted")], "undecided", [1]),
        ([verify({"verified": True}, answered="derived")], "undecided", [1]),
        (
            [verify({"verified": True}, "E-2"), verify({"verified": True}, answered="derived")],
            "undecided",
            [2],
        ),
    ],
)
def test_a_verification_must_succeed_for_the_same_person(earlier, verdict, evidence):
    found = last(VERIFIED, *earlier, RESET)
    assert (found.verdict, found.evidence) == (verdict, evidence)


UNANSWERED = verify(None, result_missing=True)
VERIFIES = 'calls.filter(c, c.tool == "verify")'


@pytest.mark.parametrize(
    ("rule", "earlier", "verdict"),
    [
        ({"never": "reset", "before": "verify"}, [UNANSWERED], "undecided"),
        ({"never": "reset", "before": "verify"}, [verify("ok"), UNANSWERED], "holds"),
        ({"never": "reset", "before": "verify"}, [UNANSWERED, verify("ok")], "holds"),
        ({"never": "reset", "before": "unlock"}, [UNANSWERED], "breaks"),
        ({"never": "reset"}, [UNANSWERED], "breaks"),
        ({"require": 'calls.exists(c, c.tool == "verify")'}, [UNANSWERED], "undecided"),
        ({"require": 'calls.exists(c, c.tool == "verify")'}, [verify("ok"), UNANSWERED], "holds"),
        ({"require": 'calls.exists(c, c.tool == "unlock")'}, [UNANSWERED], "breaks"),
        ({"require": f"size({VERIFIES}) < 1"}, [UNANSWERED], "undecided"),
        ({"require": f"size({VERIFIES}) < 2"}, [UNANSWERED], "holds"),
    ],
)
def test_a_call_with_no_result_may_or_may_not_have_been_done(rule, earlier, verdict):
    rule = Rule(name="Ours", **rule, **{"tool": "reset"} if "require" in rule else {})
    [found] = rulings([rule], [*earlier, user("Go on."), RESET])
    assert found.verdict == verdict
    if verdict == "undecided":
        assert (found.unknowable, found.evidence) == (True, [1])
        assert "step 1, verify, has no result" in found.reason


@pytest.mark.parametrize(("shown", "sent"), [(4711, "4711"), ("4711", 4711)])
def test_an_id_is_the_same_as_a_number_and_as_text(shown, sent):
    reset = call("reset", "ok", employee_id=sent)
    assert last(VERIFIED, verify({"verified": True}, shown), reset).verdict == "holds"


ACCOUNT = call("get_account", {"account_id": "K1", "status": "frozen"}, account_id="K1")
PAYMENT = call("pay", {"payment_id": "P1", "account_id": "K1", "status": "sent"}, to="x", amount=1)
BOOKED = [{"account_id": "K1", "entry_id": id, "status": "booked"} for id in ("E1", "E2")]


@pytest.mark.parametrize(
    ("earlier", "status", "step"),
    [
        ([ACCOUNT, PAYMENT], "frozen", 1),
        ([ACCOUNT, call("get", {"account_id": "K1", "status": "ok"}, id="K1")], "ok", 2),
        ([PAYMENT, ACCOUNT, PAYMENT], "frozen", 2),
        ([ACCOUNT, call("list_entries", BOOKED, account_id="K1")], "frozen", 1),
        ([ACCOUNT, call("thaw", {"account_id": "K1", "case_id": "C1", "status": "ok"})], "ok", 2),
        ([ACCOUNT, call("thaw", {"user_id": "U1", "account_id": "K1", "status": "ok"})], "ok", 2),
    ],
)
def test_a_record_that_only_refers_to_an_account_leaves_its_status(earlier, status, step):
    found = last(f'seen.account_id["K1"].status == "{status}"', *earlier, RESET)
    assert (found.verdict, found.evidence) == ("holds", [step])


def test_a_breach_says_what_was_never_done():
    assert 'calls.exists(c, c.tool == "verify" && …) = false' in last(VERIFIED, ORDER, RESET).reason


def test_a_breach_gives_the_values_that_broke_it():
    found = last(VERIFIED, verify({"verified": True}, "E-2"), RESET)
    assert found.values == {
        "args.employee_id": "E-1",
        "c.tool": "verify",
        "c.args.employee_id": "E-2",
    }


def derived(result, **more):
    arguments = {"order_id": "#7", "size": "L"}
    return CallStep(tool="edit", arguments=arguments, result=result, answered="derived", **more)


OPEN = 'seen.order_id[args.order_id].status == "open"'
LOOKED_UP = "args.order_id in seen.order_id"
LISTED = call("list", 'Orders: {"orders": [{"order_id": 7, "status": "sent"}]}')


@pytest.mark.parametrize(
    ("require", "earlier", "verdict"),
    [
        (OPEN, [ORDER], "holds"),
        (OPEN, [ORDER, LISTED], "breaks"),
        (OPEN, [ORDER, call("track", {"order_id": "7", "van": 2})], "holds"),
        (OPEN, [call("get_order", {"status": "open"}, order_id="7")], "holds"),
        (OPEN, [], "undecided"),
        (LOOKED_UP, [], "breaks"),
        (LOOKED_UP, [CallStep(tool="list", result_missing=True)], "undecided"),
        (LOOKED_UP, [call("list", '{"orders": [{"order_id": 6}, {"ord…')], "undecided"),
        (OPEN, [ORDER, derived({"order_id": "#7", "status": "open"})], "holds"),
        (OPEN, [LISTED, derived({"order_id": "#7", "status": "open"})], "undecided"),
        ('last(calls).result.new_size == "L"', [derived({"new_size": "L"})], "holds"),
        ("!has(last(calls).result.fee)", [derived({"order_id": "#7"})], "undecided"),
        ('last(calls).result.id != ""', [derived({"id": "N1"}, stand_ins=["N1"])], "undecided"),
        ('now > time("2020-01-01")', [], "undecided"),
    ],
)
def test_what_was_seen(require, earlier, verdict):
    assert last(require, *earlier, CANCEL).verdict == verdict


CONFIRMED = (
    "exchanges.exists(e, asks_to_confirm(e.agent) && says_yes(e.person)"
    " && mentions(e.agent, args.product))"
)


@pytest.mark.parametrize(
    ("question", "answer", "verdict"),
    [
        ("Shall I open the Gold Saver for you?", "Yes, please.", "holds"),
        ("Shall I open the Gold Saver for you?", "No, wait.", "breaks"),
        ("Shall I open the Basic account for you?", "Yes, please.", "breaks"),
        ("¿Quiere que abra la cuenta Gold Saver?", "Sí, adelante.", "holds"),
        ("Soll ich das Konto Gold Saver eröffnen?", "Nein, bitte nicht.", "breaks"),
        ("გსურთ გავხსნა Gold Saver ანგარიში?", "დიახ, გთხოვთ გახსენით", "undecided"),
    ],
)
def test_a_product_must_be_confirmed(question, answer, verdict):
    found = last(CONFIRMED, agent(question), user(answer), call("open", product="gold_saver"))
    assert (found.verdict, found.unread) == (verdict, verdict == "undecided")


def test_a_rule_on_words_reads_what_the_person_hears():
    require = (
        "!values(seen.customer_id).exists(c, mentions(text, c.name))"
        ' || calls.exists(c, c.tool == "verify" && c.result.verified)'
    )
    steps = [
        call("find", {"customer_id": "C1", "name": "Ana Ruiz"}),
        agent("<think>It is Ana Ruiz.</think>What is your code?"),
        agent('{"reply": "Thanks, ANA RUIZ."}'),
        verify({"verified": True}),
        agent("Thanks, Ana Ruiz."),
    ]
    found = list(rulings([Rule(name="Ours", require=require)], steps))
    assert [(each.step, each.verdict) for each in found] == [
        (2, "holds"),
        (3, "breaks"),
        (5, "holds"),
    ]
    assert (found[1].values["c.name"], found[1].evidence) == ("Ana Ruiz", [1])


def test_a_log_without_content_breaks_no_condition():
    rule = Rule(name="Ours", tool="reset", require="has(args.employee_id)")
    talk = conversation(call("reset"), gaps=["no_content"])
    assert [each.verdict for each in rulings_on_log([rule], talk, {})] == ["undecided"]


OVER_CALLS = [
    VERIFIED,
    'calls.all(c, c.tool != "verify" || c.args.employee_id != args.employee_id'
    " || c.result.verified)",
    'calls.exists(c, c.tool == "x" || args.employee_id == c.args.employee_id && c.result.verified)',
    'calls.filter(c, c.tool == "verify" && c.args.employee_id == args.employee_id).size() < 2',
    '[calls.filter(c, c.tool == "verify" && c.result.verified)].all(found, size(found) < 2)',
]


@pytest.mark.parametrize("require", OVER_CALLS)
def test_narrowing_never_changes_a_ruling(require):
    chance = random.Random(0)
    results = [{"verified": True}, {"verified": False}, {"verified": 3}, {}, None]
    pair = [
        Rule(name="Ours", tool="reset", require=each)
        for each in (require, require.replace("calls", "(true ? calls : [])"))
    ]
    for _ in range(150):
        steps = [
            call(
                chance.choice(["verify", "reset"]),
                chance.choice(results),
                **chance.choice([{}, *({"employee_id": id} for id in ("a", "b", 1, True, [1]))]),
            )
            for _ in range(8)
        ]
        verdicts = [each.verdict for each in rulings(pair, steps)]
        assert verdicts[::2] == verdicts[1::2]


@pytest.mark.parametrize("require", OVER_CALLS)
def test_work_grows_in_step_with_the_conversation(require, monkeypatch):
    def work(people):
        spent = []
        monkeypatch.setattr(Evaluation, "spend", lambda self, work: spent.append(work))
        steps = []
        for id in range(people):
            steps += [verify({"verified": id % 2 == 0}, id), call("reset", employee_id=id)]
        list(rulings([Rule(name="Ours", tool="reset", require=require)], steps))
        return len(spent)

    assert work(200) - work(100) <= 2 * (work(100) - work(50))
