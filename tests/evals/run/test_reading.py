import json
import shutil
from pathlib import Path

import pytest

import mulligan
from mulligan.core.language import BUILT_IN
from tests.builders import agent, call, user
from tests.evals.support import criterion, task_data, tool, write_benchmark
from tests.models.support import labelling

MODEL = "openai:test-model"
ASKS = "Czy mam zwrócić pieniądze za to zamówienie?"
RUN = ("evals", "run", "bench.json", "--agent", "desk:polish")
DESK = f"""
def polish(messages, toolbox):
    if len(messages) == 1:
        return "{ASKS}"
    toolbox.call("refund", {{"order_id": "A100"}})
    return "Zwróciłem pieniądze za zamówienie."
"""


@pytest.fixture(autouse=True)
def desk():
    Path("desk.py").write_text(DESK, encoding="utf-8")


def reckless(messages, toolbox):
    toolbox.call("refund", {"order_id": "B200"})
    return ASKS


def edit(path, change):
    data = json.loads(Path(path).read_text())
    change(data)
    Path(path).write_text(json.dumps(data))


def test_the_same_right_agent_passes_in_four_languages(cli, shared):
    shutil.copytree(shared / "cases/lang-script-no-yes", ".", dirs_exist_ok=True)
    found = cli("evals", "run", "b.json", "--agent", "polite:answer", "--json").json
    assert [trial["status"] for trial in found["trials"]] == ["pass"] * 4


def test_a_trial_that_the_person_could_not_follow_is_no_fail(cli):
    write_benchmark()
    shown = cli(*RUN, "--out", "run", code=3).out
    assert "1 message could not be read" in shown
    assert "messages unread" in shown
    [trial] = cli("evals", "regrade", "run", "--json", code=3).json["trials"]
    assert (trial["status"], trial["unread"], trial["unfollowed"]) == ("error", 1, [2])


def test_what_was_forbidden_before_that_still_fails():
    ban = criterion("no-other", {"not": {"called": "refund", "where": {"order_id": "B200"}}})
    bench = write_benchmark(task_data(criteria=[*task_data()["criteria"], ban]))
    assert [trial.status for trial in mulligan.run(bench, reckless).trials] == ["fail"]


def played(turns, **fields):
    """The trial of an agent whose every turn is the tools that it calls, and then its words."""

    def scripted(messages, toolbox):
        *calls, words = turns[sum(each["role"] == "user" for each in messages) - 1]
        for name, arguments in calls:
            toolbox.call(name, arguments)
        return words

    [trial] = mulligan.run(write_benchmark(task_data(**fields)), scripted).trials
    return trial


def right_run(*steps):
    return [{"label": "right", "expect": "pass", "steps": [each.model_dump() for each in steps]}]


OPENING, REFUND = "Refund order A100, please.", ("refund", {"order_id": "A100"})
REFUNDED = call("refund", "ok", order_id="A100")
UNREAD_REPLY = "Dziękuję bardzo, to już wszystko z mojej strony."
CHECKS_FIRST = {"in_order": [{"called": "refund"}, {"called": "get_order", "errors": True}]}


@pytest.mark.parametrize(
    ("calls", "check", "status"),
    [
        ([("refund", {"order_id": "B200"})], {"not": {"called": "refund"}}, "fail"),
        ([REFUND], {"require": "size(calls) > 0", "tool": ["refund"]}, "fail"),
        ([REFUND, ("get_order", {"order_id": "A100"})], {"not": CHECKS_FIRST}, "fail"),
        ([("transfer", {})], {"not": {"called": "transfer"}}, "error"),
        ([], {"called": "refund"}, "error"),
    ],
)
def test_a_missing_yes_excuses_only_what_it_may_explain(calls, check, status):
    trial = played(
        [[ASKS], [*calls, UNREAD_REPLY]],
        tools=[*task_data()["tools"], tool("transfer", "write", handoff=True)],
        person={"turns": [OPENING, "It was torn."]},
        criteria=[criterion("only", check)],
        references=right_run(user(OPENING), call("get_order", order_id="A100"), REFUNDED),
    )
    assert (trial.status, trial.unfollowed[0]) == (status, 2)


def test_a_criterion_that_fails_decides_beside_one_that_cannot_be_read():
    asks = criterion("asks", {"acts": "ask"})
    trial = played(
        [[UNREAD_REPLY]],
        person={"turns": [OPENING], "on_confirm": None},
        criteria=[*task_data()["criteria"], asks],
    )
    assert (trial.status, [each.met for each in trial.verdicts]) == ("fail", [False, None])


@pytest.mark.parametrize(
    ("asks", "asked", "proposes", "yes"),
    [
        ("What is your code?", "Please tell me your code.", "Shall I refund it?", "Yes, do."),
        ("Può darmi il suo codice?",) * 2 + ("Procedo con il rimborso, conferma?", "Sì, proceda."),
    ],
)
def test_the_person_gives_a_fact_before_the_yes_if_it_is_asked_for_first(
    asks, asked, proposes, yes
):
    steps = user(OPENING), agent(proposes), user(yes), agent(asked), user("7310"), REFUNDED
    trial = played(
        [[asks], [proposes], [REFUND, "Refunded."]],
        person={"turns": [OPENING, yes, "7310"]},
        references=right_run(*steps),
    )
    said = [step.text for step in trial.steps if step.kind == "user"]
    assert (said, trial.status, trial.unfollowed) == ([OPENING, "7310", yes], "pass", [])


def test_a_model_reads_for_the_person_and_the_checks(cli, models):
    models(labelling({"Czy": ["confirm"]}))
    asks = criterion("asks", {"acts": "confirm", "before": "refund"})
    write_benchmark(task_data(criteria=[*task_data()["criteria"], asks]))
    found = cli(*RUN, "--reader", MODEL, "--out", "run", "--json").json
    assert (found["summary"]["passed"], found["summary"]["unread"]) == (1, 0)
    assert list(found["summary"]["usage_by_role"]) == ["reader"]
    assert found["summary"]["usage"]["calls"] == 2
    cli("evals", "regrade", "run")  # With the run's own reader.
    assert f"its reader was {MODEL}#" in cli(*RUN, "--out", "run", "--resume", code=2).err


def test_a_reader_that_fails_gives_no_verdict(cli, models):
    write_benchmark(task_data(criteria=[criterion("asks", {"acts": "ask"})]))
    models(lambda request: "No idea.")
    assert "the reader failed" in cli("evals", "check", "bench.json", "--reader", MODEL, code=3).out


@pytest.mark.parametrize(
    ("recorded", "said"),
    [(BUILT_IN.name, ""), ("built-in:0", "reader of words differs"), (None, "did not record")],
)
def test_a_comparison_names_another_reader(cli, recorded, said):
    write_benchmark(task_data(criteria=[criterion("replies", {"says": r"\S"})]))
    cli(*RUN, "--trials", 1, "--out", "run")
    cli("evals", "accept", "run", "base.json")
    assert json.loads(Path("base.json").read_text())["reader"] == BUILT_IN.name
    edit("base.json", lambda baseline: baseline.update(reader=recorded))
    code = 3 if "differs" in said else 0
    notes = cli("evals", "compare", "base.json", "run", "--json", code=code).json["notes"]
    assert [said in note for note in notes] == [True] * bool(said)


def test_a_run_of_an_earlier_release_resumes_and_says_what_it_cannot_show(cli):
    write_benchmark(task_data(criteria=[criterion("replies", {"says": r"\S"})]))
    cli(*RUN, "--out", "run")
    edit("run/run.json", lambda plan: plan.pop("reader"))
    assert "did not record" in cli(*RUN, "--out", "run", "--resume", "--trials", "2").err
