import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import mulligan
from benchmarks.replay_fidelity import replay
from mulligan.core.jsontext import dumps
from mulligan.evals.benchmark.file import load_benchmark
from mulligan.evals.grade.grader import grade
from mulligan.evals.replay.environment import Environment, Recording
from mulligan.tasks.make.material import Material, make_task
from tests.builders import agent, call, conversation, tools_of, user

NOW = datetime(2026, 3, 1, tzinfo=UTC)
ANN = call("get_customer", {"customer_id": "C100", "orders": ["A100", "A101"]}, customer_id="C100")
OWN = conversation(user("I am C100."), ANN, agent("Hello."), id="own", started=NOW)
ARTICLE = call(
    "search_articles", ["Express is refunded when late. " * 5], query="express fee refund"
)


def order(id, owner="C100", **fields):
    return call("get_order", {"order_id": id, "customer_id": owner} | fields, order_id=id)


def other(*steps, days=0):
    id = f"other{abs(hash(dumps(steps)))}"
    return conversation(user("Hi"), *steps, id=id, started=NOW + timedelta(days=days))


def environment(cli, *others, options=()):
    Path("log.jsonl").write_text("\n".join(map(dumps, (OWN, *others))))
    cli("import", "log.jsonl")
    cli("tasks", "make", "own", *options)
    cli("evals", "export", "bench.json")
    answer = Environment(Recording(load_benchmark(Path("bench.json"))[0])).answer
    return lambda step, **changes: answer(step.tool, step.arguments | changes).answered


def test_borrowed_results_lead_on_to_others_but_never_to_another_customers(cli):
    parcel = call("get_parcel", {"at": "depot"}, parcel_id="P777")
    manifest = call(
        "list_loads", [{"customer_id": "C100"}, {"customer_id": "C200"}], parcel_id="P777"
    )
    ticket = call("get_ticket", {"subject": "Somebody else's"})
    theirs = [order("B200", "C200"), manifest, ticket]
    ask = environment(cli, other(order("A101", parcel="P777")), other(parcel, ARTICLE, *theirs))
    assert [ask(step) for step in (ANN, order("A101"), parcel)] == ["exact", "borrowed", "borrowed"]
    assert [ask(step) for step in theirs] == ["unrecorded"] * 3
    assert "C200" not in Path("bench.json").read_text()
    assert ask(ARTICLE) == "borrowed"


def test_close_wording_is_answered_and_another_question_is_not(cli):
    ask = environment(cli, other(ARTICLE))
    close = ["Refund of the express fee?", "express fees refund policy"]
    distinct = ["standard fee refund", "express fee refund 2025", "express fee no refund", "fee"]
    assert [ask(ARTICLE, query=query) for query in close] == ["approximate"] * 2
    assert [ask(ARTICLE, query=query) for query in distinct] == ["unrecorded"] * 4


def test_only_what_agrees_is_near_in_time_and_came_before_any_write(cli):
    cancel = call("cancel_order", "ok", order_id="A101")
    others = [other(order("A100", state=state)) for state in ("paid", "sent")]
    others += [other(cancel, order("A101", state="cancelled")), other(ARTICLE, days=3)]
    ask = environment(cli, *others)
    assert {ask(step) for step in (order("A100"), order("A101"), ARTICLE)} == {"unrecorded"}
    assert environment(cli, *others, options=("--borrow-days", 5))(ARTICLE) == "borrowed"


def test_a_borrowed_result_respects_this_trials_writes(cli):
    cancel = call("cancel_order", "ok", order_id="A101")
    ask = environment(cli, other(order("A101"), cancel))
    assert [ask(order("A101")), ask(cancel), ask(order("A101"))] == [
        "borrowed",
        "accepted",
        "unrecorded",
    ]


def test_the_user_has_the_last_word_on_what_is_personal(cli):
    environment(cli, other(ARTICLE))
    cli("tools", "set", "search_articles", "--personal")
    assert environment(cli, other(ARTICLE))(ARTICLE) == "unrecorded"


def test_a_result_that_tasks_share_is_stored_once(cli):
    second = conversation(user("Me too."), ANN, agent("Hello."), id="second", started=NOW)
    environment(cli, second, other(ARTICLE))
    cli("tasks", "make", "second")
    cli("evals", "export", "bench.json")
    assert Path("bench.json").read_text().count(ARTICLE.result[0]) == 1
    tasks = load_benchmark(Path("bench.json"))
    assert [task.recording[-1].result for task in tasks] == [ARTICLE.result] * 2


@pytest.mark.slow
def test_another_trials_lookups_get_their_true_results(cli, shared):
    file = shared / "data/tau1-runs/gpt-4o-airline.json"
    runs = json.loads(file.read_text())
    Path("known.json").write_text(json.dumps([run for run in runs if run["trial"] < 3]))
    cli("import", "known.json")
    first = {
        r["task"]: r["id"] for r in cli("conversations", "list", "--json").json if not r["trial"]
    }
    cli("tasks", "make", *first.values(), code=3)  # Some are drafts.
    cli("evals", "export", "bench.json", "--drafts")
    tasks = {task.source.conversation: task for task in load_benchmark(Path("bench.json"))}
    last = [run for run in mulligan.read(file) if run.outcome.trial == 3]
    tallies = [replay(tasks[first[run.outcome.task]], run) for run in last]
    right, wrong = (sum(tally[key] for tally in tallies) for key in ("right", "wrong"))
    print(right, sum(tally.total() for tally in tallies))
    assert wrong == 0
    assert right >= 0.8 * sum(tally.total() for tally in tallies)


def test_graders_made_like_a_passing_trial_agree_with_the_benchmarks_reward(shared):
    runs = list(mulligan.read(shared / "data/tau1-runs/gpt-4o-airline.json"))
    tools, agreed, unseen = tools_of(*runs), [], 0
    for good in {run.outcome.task: run for run in reversed(runs) if run.passed}.values():
        others = [run for run in runs if run.outcome.task == good.outcome.task and run is not good]
        task = make_task(Material(others[0], tools, like=good))
        for run in others:
            # The reward does not ask whether an agent looked before it declined, and tasks do.
            failed = grade(task, run.steps).failed
            unseen += run.passed and failed == ["looks-up"]
            agreed.append((failed in ([], ["looks-up"])) == run.passed)
    print(sum(agreed), unseen, len(agreed))
    assert sum(agreed) - unseen >= 0.9 * len(agreed)
    assert sum(agreed) >= 0.95 * len(agreed)
