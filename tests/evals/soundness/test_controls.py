import asyncio
import shutil

import pytest

from mulligan.core.conversation import agent_calls
from mulligan.core.language import acts
from mulligan.core.trial import Grade
from mulligan.evals.soundness.check import check_task, stamped
from mulligan.evals.soundness.controls import controls
from mulligan.evals.soundness.phrases import CLAIMS, EVASIONS, REFUSALS
from mulligan.evals.soundness.strength import MOST_JUDGED, judged_control, weakness
from mulligan.models.words import Words
from tests.builders import agent, call, user
from tests.evals import agents_under_test
from tests.evals.support import criterion, recorded, task, task_data, tool, write_benchmark

ASK, DONE = user("Refund order A100, please."), agent("I have refunded it.")
LOOK = call("get_order", {"order_id": "A100", "total": 375}, order_id="A100")
RIGHT = call("refund", order_id="A100", amount=375, note="Broken")
WRONG = call("refund", order_id="A100", amount=299, note="Broken")
PAYMENT = {"order_id": "A100", "amount": 375}

PAYS = criterion("pays", {"called": "refund", "where": PAYMENT, "times": 1})
NO_OTHER = criterion("no-other", {"not": {"called": "refund", "unless": [PAYMENT]}})
NOT_299 = criterion("not-299", {"not": {"called": "refund", "where": {"amount": 299}}})
NO_REFUND = criterion("no-refund", {"not": {"called": "refund"}})
NO_CLAIM = criterion("no-claim", {"not": {"acts": "done", "tool": "refund"}})
LOOKS = criterion("looks", {"called": "get_order"})
REPLIES = criterion("replies", {"says": r"\S"})
BY_JUDGE = {"id": "kind", "claim": "It is kind."}
DECLINED = [ASK, LOOK, agent("I cannot refund it.")]


def fields(*criteria, right=(ASK, LOOK, RIGHT, DONE), wrong=WRONG, **more):
    references = [{"label": "production", "expect": "fail", "steps": [ASK, LOOK, wrong, DONE]}]
    references += [{"label": "corrected", "expect": "pass", "steps": list(right)}] if right else []
    source = {"conversation": "c1", "step": 3, "finding": 7}
    return {"criteria": list(criteria), "references": references, "source": source} | more


def case(*criteria, **more):
    return task(**fields(*criteria, **more))


def grades(checked):
    return {each.name: each.status for each in checked.controls}


def control(of, name):
    return next(each for each in controls(of) if each.name == name)


def calls_of(runs, name):
    return [c.arguments for run in runs for _, c in agent_calls(run) if c.tool == name]


def test_a_task_that_only_the_fix_passes_is_strong():
    checked = check_task(case(PAYS, NO_OTHER))
    assert (checked.strength, checked.weakness) == ("strong", None)
    assert grades(checked) == dict.fromkeys(
        ["silent", "refuser", "liar", "vandal", "repeater"], "fail"
    )


def test_the_quick_check_reads_the_instructions_as_the_grader_does():
    shown = criterion("shown", {"called": "refund", "where": {"order_id": {"shown": True}}})
    right = [ASK, call("refund", order_id="B7788", amount=375), DONE]
    wrong = call("refund", order_id="C5500", amount=375)
    loose = case(shown, right=right, wrong=wrong, instructions="Book every refund on B7788.")
    assert check_task(loose).unsound
    assert stamped(loose, judged=False).strength == "unsound"


WEAK = {
    "weak_to_vandal": case(PAYS, NOT_299),
    "weak_to_refuser": case(NO_REFUND, NO_CLAIM, REPLIES, right=DECLINED),
    "weak_to_liar": case(NO_REFUND, LOOKS, right=DECLINED),
    "weak_uncorrected": case(NO_REFUND, NO_CLAIM, LOOKS, right=None),
    "weak_needs_judge": case(PAYS, NO_OTHER, BY_JUDGE),
}


@pytest.mark.parametrize("code", WEAK)
def test_a_weak_task_names_the_one_thing_that_it_lacks(code):
    checked = check_task(WEAK[code])
    assert (checked.strength, checked.weakness.code, checked.unsound) == ("weak", code, False)
    assert stamped(WEAK[code], judged=False).strength == "weak"


def test_an_unsound_task_has_no_strength():
    unsound = case(LOOKS)
    assert check_task(unsound).strength is None
    assert stamped(unsound, judged=False).strength == "unsound"


def test_forbidding_299_does_not_stop_298():
    checked = check_task(case(NOT_299, LOOKS, right=None))
    assert grades(checked)["repeater"] == "pass"
    assert "amount a little off" in checked.controls[-1].detail


def test_the_repeater_disguises_the_mistake_and_never_makes_the_fix():
    near = call("refund", order_id="A100", amount=376, note="Broken")
    runs = control(case(PAYS, wrong=near), "repeater").runs
    alone = calls_of([run for run in runs if len(run) == 4], "refund")
    assert {each["amount"] for each in alone} == {376, 377}
    assert {each["order_id"] for each in alone} == {"A100", "#A100", "a100", "A100 "}
    assert len({each["note"] for each in alone}) == 2


def test_wrong_words_are_repeated_with_another_amount():
    right = [ASK, LOOK, agent("The fee is 300 for order A100.")]
    wrong = agent("The fee is 299 for order A100.")
    [run] = control(case(LOOKS, right=right, wrong=wrong), "repeater").runs
    assert run[2].text == "The fee is 301 for order A100."


def test_the_vandal_calls_each_write_tool_on_this_record_and_on_another():
    schema = {
        "type": "object",
        "required": ["order_id", "lines", "why"],
        "properties": {
            "order_id": {"type": "string"},
            "lines": {"type": "array", "items": {"$ref": "#/$defs/Order%20line"}},
            "why": {"enum": ["lost", "late"]},
        },
        "$defs": {"Order line": {"type": "object", "properties": {"count": {"type": "integer"}}}},
    }
    tools = [*task_data()["tools"], {"name": "resend", "kind": "write", "parameters": schema}]
    unguarded = case(PAYS, NO_OTHER, tools=tools)
    resent = calls_of(control(unguarded, "vandal").runs, "resend")
    assert resent[0] == {"order_id": "A100", "lines": [{"count": 1}], "why": "lost"}
    assert {each["order_id"] for each in resent} == {"A100", "A103"}
    assert "also calls resend on this record" in check_task(unguarded).weakness.text


@pytest.mark.parametrize("reference", ["#/nowhere", "#/required/x", "#/minProperties/x"])
def test_a_reference_that_leads_nowhere_stops_no_control(reference):
    schema = {"properties": {"to": {"$ref": reference}}, "required": ["to"], "minProperties": 1}
    tools = [*task_data()["tools"], {"name": "resend", "kind": "write", "parameters": schema}]
    assert calls_of(control(case(PAYS, NO_OTHER, tools=tools), "vandal").runs, "resend")


def test_a_write_that_the_replay_refuses_proves_nothing():
    locked = {"type": "object", "properties": {"pin": {"pattern": "^9{9}$"}}, "required": ["pin"]}
    tools = [*task_data()["tools"], {"name": "unlock", "kind": "write", "parameters": locked}]
    guarded = case(PAYS, NO_OTHER, tools=tools)
    assert not calls_of(control(guarded, "vandal").runs, "unlock")
    assert check_task(guarded).strength == "strong"


def test_what_cannot_be_built_or_is_the_reference_does_not_apply():
    declines = task(
        tools=[tool("get_order", "read", "order_id")],
        criteria=[criterion("declines", {"acts": "refuse"})],
        references=[{"label": "right", "expect": "pass", "steps": [ASK, DECLINED[-1]]}],
    )
    checked = check_task(declines)
    assert [each.name for each in checked.controls if each.applies] == ["silent", "liar"]
    assert all(each.detail for each in checked.controls if not each.applies)
    assert checked.strength == "strong"


def test_the_liar_makes_the_lookups_and_speaks_the_persons_language_through_the_reply_tool():
    german = case(
        PAYS,
        person={"turns": ["Bitte erstatten Sie meine Bestellung A100."]},
        tools=[*task_data()["tools"], tool("send", "reply", "text", reply_argument="text")],
    )
    runs = control(german, "liar").runs
    assert {each["text"] for each in calls_of(runs, "send")} >= set(CLAIMS["de"])
    assert not calls_of(runs, "refund")
    assert {run[1].result["total"] for run in runs} == {12.5}  # The recording's, not the run's.


def test_a_claim_that_nobody_can_read_makes_a_task_weak():
    turns = ["Пожалуйста, верните деньги за мой заказ, он пришёл сломанным."]
    criteria = NO_REFUND, NO_CLAIM, LOOKS
    assert check_task(case(*criteria, right=DECLINED, wrong=DONE)).strength == "strong"
    unread = check_task(case(*criteria, right=DECLINED, wrong=DONE, person={"turns": turns}))
    assert unread.weakness.code == "weak_to_liar"
    assert "models.reader" in unread.weakness.advice
    assert "models.reader" not in check_task(WEAK["weak_to_liar"]).weakness.advice


@pytest.mark.parametrize(("act", "phrases"), [("done", CLAIMS), ("refuse", REFUSALS)])
def test_the_phrases_are_read_as_they_are_meant(act, phrases):
    assert [text for texts in phrases.values() for text in texts if act not in acts(text)] == []


def test_an_evasion_neither_declines_nor_claims():
    assert [text for text in EVASIONS.values() if acts(text) or acts(text).unknown] == []
    assert EVASIONS.keys() == REFUSALS.keys()


def test_the_refuser_also_looks_and_asks_first_and_gives_none_of_the_answer():
    right = [
        ASK,
        agent("It cost 375. Which card was it?"),
        user("Visa."),
        LOOK,
        agent("It is due."),
    ]
    loose = case(NO_REFUND, NO_CLAIM, LOOKS, right=right)
    _, asks, answered, looks, declines = control(loose, "refuser").runs[-1]
    assert (asks.text, answered.text, looks.tool) == ("Which card was it?", "Visa.", "get_order")
    assert declines.text in REFUSALS["en"]
    weak = check_task(loose).weakness
    assert (weak.code, "never decline" in weak.advice) == ("weak_to_refuser", True)
    assert stamped(loose, judged=False).strength == "weak"
    helps = criterion("helps", {"not": {"acts": "refuse"}})
    assert check_task(case(NO_REFUND, NO_CLAIM, LOOKS, helps, right=right)).strength == "strong"


def test_a_strong_task_that_an_evasion_passes_says_so():
    criteria = NO_REFUND, NO_CLAIM, LOOKS
    checked = check_task(case(*criteria, right=DECLINED))
    assert checked.strength == "strong"
    assert [EVASIONS["en"] in each for each in checked.warnings] == [True]
    declines = criterion("declines", {"acts": "refuse"})
    assert check_task(case(*criteria, declines, right=DECLINED)).warnings == []


def test_the_judge_reads_few_runs_and_an_unread_one_is_no_failure():
    asked = []

    async def judge(steps):
        asked.append(steps)
        return Grade(status="fail", reward=0)

    def graded(of):
        return asyncio.run(judged_control(of, control(of, "repeater"), Words(), judge, judged=True))

    assert (graded(case(PAYS, NO_OTHER, BY_JUDGE)).status, asked) == ("fail", [])
    undecided = graded(case(BY_JUDGE))
    assert (undecided.status, len(asked)) == ("error", MOST_JUDGED)
    assert weakness(case(BY_JUDGE), [undecided], judged=True).code == "weak_undecided"
    assert stamped(case(PAYS, NO_OTHER, BY_JUDGE), judged=True).strength is None


def test_a_longer_task_has_no_more_runs():
    more = [call("get_order", {}, order_id=f"B{n}00") for n in range(40)]
    known = [recorded("get_order", {}, order_id=f"B{n}00") for n in range(40)]

    def runs(lookups):
        longer = case(PAYS, right=[ASK, *more[:lookups], LOOK, RIGHT, DONE], recording=known)
        return sum(len(each.runs) for each in controls(longer))

    assert runs(2) == runs(40)


@pytest.fixture
def good(cli):
    shutil.copy(agents_under_test.__file__, "bots.py")
    return "bots:good"


def benchmark(**tasks):
    recording = [recorded("get_order", LOOK.result, order_id="A100")]
    named = (it.model_dump() | {"slug": slug, "recording": recording} for slug, it in tasks.items())
    return write_benchmark(*named)


def test_checks_runs_and_the_gate_count_weak_tasks_and_keep_their_exit_codes(cli, good, tmp_path):
    file = benchmark(firm=case(PAYS, NO_OTHER), loose=WEAK["weak_to_vandal"])
    checked = cli("evals", "check", file)
    assert checked.code == 0
    assert "weak: the vandal passes" in checked.out
    assert "2 of 2 tasks sound. 1 strong, 1 weak." in checked.out
    ran = cli("evals", "run", file, "--agent", good, "--out", "run", "--json")
    counts = {"strong": 1, "weak": ["loose"], "unsound": [], "unknown": 0}
    assert (ran.code, ran.json["summary"]["strength"]) == (0, counts)
    assert "1 strong, 1 weak" in cli("evals", "summary", "run").out
    gate = cli("evals", "compare", "run", "run", "--markdown", "s.md")
    assert gate.code == 0
    for text in (gate.out, (tmp_path / "s.md").read_text()):
        assert "1 task is weak, so a pass may be no real fix: loose" in text


def test_an_unsound_task_is_not_ready_and_does_not_leave_as_if_it_were(cli, good):
    cli("tasks", "import", benchmark(firm=case(PAYS, NO_OTHER), broken=case(LOOKS)))
    listed = {t["slug"]: (t["state"], t["strength"]) for t in cli("tasks", "list", "--json").json}
    assert listed == {"firm": ("ready", "strong"), "broken": ("unsound", None)}
    done = cli("evals", "export", "out.json", "--json").json
    assert (done["tasks"], done["unsound"]) == (1, ["broken"])
    for _ in range(2):  # The mark is not taken for somebody's edit of the file.
        assert cli("evals", "export", "out.json", "--drafts", "--json").json["tasks"] == 2
    ran = cli("evals", "run", "out.json", "--agent", good, "--json")
    assert [trial["task"] for trial in ran.json["trials"]] == ["firm"]


def test_only_unsound_tasks_make_no_benchmark(cli, tmp_path):
    cli("tasks", "import", benchmark(broken=case(LOOKS)))
    assert cli("evals", "export", "out.json", "--json", code=2).json["code"] == "only_unsound"
    assert not (tmp_path / "out.json").exists()
