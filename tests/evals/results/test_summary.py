import json

import pytest

from mulligan.core.conversation import CallStep, Conversation, Outcome
from mulligan.core.run import TaskStamp
from mulligan.core.usage import Usage
from mulligan.evals.results.summary import summarise, summarise_conversations
from mulligan.ingest.logs import read
from tests.evals.runs import run_of, run_of_agents, trial


def test_errors_stay_in_the_counts_and_reruns_out_of_the_rates():
    found = summarise(run_of({"a": "pee", "b": "pffFFE", "c": "e"}))
    assert (found.attempted, found.graded, found.errored, found.not_run) == (7, 4, 3, 2)
    assert (found.reruns, found.reruns_errored, found.graded_tasks) == (3, 1, 2)
    assert found.pass_rate.value == pytest.approx((1 + 1 / 3) / 2)
    assert found.mean_reward.value == pytest.approx((1 + 2 / 3) / 2)
    assert "4 of 9 trials" in found.warnings[0]


def test_nothing_graded_has_no_rate():
    found = summarise(run_of({"a": "ee"}))
    assert (found.pass_rate, found.mean_reward, found.pass_hat_k) == (None, None, [])


def test_agents_are_counted_together_and_rated_apart():
    found = summarise(run_of_agents({"x": {"a": "pp"}, "y": {"a": "f"}}))
    assert (found.attempted, found.not_run, found.pass_rate) == (3, 1, None)
    assert [(each.agent, each.pass_rate.value) for each in found.agents] == [("x", 1), ("y", 0)]


def test_by_split_and_failure_mode():
    run = run_of({"a": "p", "b": "f"})
    held = TaskStamp(slug="b", hash="a", split="held_out", failure_mode="No consent")
    run.plan.tasks[1] = held
    found = summarise(run)
    assert {name: r.passed for name, r in found.by_split.items()} == {"held_out": 0, "train": 1}
    assert {name: r.failed for name, r in found.by_failure_mode.items()} == {"No consent": 1}


def test_trials_that_strayed_are_named_and_an_unknown_price_is_not_zero():
    def calls(*ways):
        return [CallStep(tool="get", arguments={}, answered=way) for way in ways]

    run = run_of({"a": "", "b": ""}, trials=1)
    priced, unpriced = Usage(calls=1, known_cost=0.5), Usage(calls=1, unpriced=1)
    far, near = calls("unrecorded", "unrecorded", "exact"), calls("unrecorded", "accepted")
    run.trials.append(trial("a", "f", steps=far, usage={"agent": priced}))
    run.trials.append(trial("b", "p", steps=near))
    assert summarise(run).cost == 0.5
    run.trials.append(trial("a", "F", 2, usage={"judge": unpriced}))
    found = summarise(run)
    assert (found.unrecorded_share, found.strayed) == (0.75, ["a new #1"])
    assert "a new #1" in found.warnings[0]
    assert (found.cost, found.usage.calls) == (None, 2)


def test_conversations_without_outcomes_and_pooled_runs_are_reported():
    outcomes = [None, Outcome(task="a", trial=0, reward=1), Outcome(task="a", trial=0, reward=0)]
    found = summarise_conversations(
        Conversation(id=str(number), steps=[], outcome=outcome)
        for number, outcome in enumerate(outcomes)
    )
    assert found.pass_hat_k == [0.5, 0]
    assert "1 conversation" in found.warnings[0] and "pooled" in found.warnings[1]


def test_pass_hat_k_is_as_published(shared):
    found = summarise_conversations(read(shared / "data/tau1-runs/gpt-4o-airline.json"))
    assert [round(value, 3) for value in found.pass_hat_k] == [0.420, 0.273, 0.220, 0.200]


@pytest.mark.slow
def test_pass_hat_k_of_every_tau_run(shared):
    files = json.loads((shared / "data/EXPECTED.json").read_text())["files"]
    runs = [each for each in files if each["format"] in ("tau1", "tau2", "agentrx")]
    assert runs
    for expected in runs:
        found = summarise_conversations(read(shared / "data" / expected["file"]))
        assert found.pass_hat_k == pytest.approx(expected["pass_hat_k"], abs=1e-6), expected["file"]
