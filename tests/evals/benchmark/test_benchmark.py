from pathlib import Path

import pytest

import mulligan
from mulligan import MulliganError
from tests.evals.support import criterion, task_data, write_benchmark


def checked_by(check):
    return [task_data(criteria=[criterion("c", check)])]


@pytest.mark.parametrize(
    ("tasks", "message"),
    [
        ([task_data(critera=[])], 'tasks[0]: there is no field "critera". Did you mean "criteria"'),
        ([task_data(split="heldout")], 'split: "heldout" is not allowed here. Did you mean "held_'),
        ([task_data(criteria=[])], "tasks[0].criteria: there are no criteria"),
        ([task_data(), task_data()], 'tasks[1].slug: duplicate slug "refund"'),
        (checked_by({"not": {"called": "refnd"}}), 'check.not.called: no tool is named "refnd". D'),
        (checked_by({"caled": "refund"}), 'there is no check "caled". Did you mean "called"?'),
        (checked_by({"called": "refund", "wher": {}}), 'Did you mean "where"?'),
        (checked_by({"says": "(oops"}), 'criteria[0].check.says: "(oops" is not a valid pattern'),
        (checked_by({"called": "refund", "where": {"amont": 1}}), 'Did you mean "amount"?'),
        (checked_by({"called": "refund", "where": {"note": {"match": "x"}}}), 'mean "matches"?'),
        ([], "there are none"),
    ],
)
def test_a_typo_is_refused_with_its_place_before_anything_runs(cli, tasks, message):
    file = write_benchmark(*tasks)
    if not tasks:
        Path(file).write_text('{"format": "mulligan.benchmark/v1", "tasks": []}')
    assert message in cli("evals", "run", file, "--agent", "never:loaded", code=2).err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_benchmark_saved_on_windows_loads(cli, encoding):
    file = Path(write_benchmark())
    file.write_text(file.read_text(), encoding=encoding)
    assert "SOUND refund" in cli("evals", "check", file).out


def test_an_unknown_task_is_an_error_in_json_too(cli):
    result = cli("evals", "check", write_benchmark(), "--task", "refnd", "--json", code=2)
    assert 'Did you mean "refund"?' in result.json["error"]


def test_the_shared_example_grades_as_documented(cli, shared):
    example = shared / "examples/shipping-fee.benchmark.json"
    [task] = cli("evals", "check", example, "--json").json["tasks"]
    assert task["sound"]
    assert [(r["label"], r["status"], r["reward"], r["failed"]) for r in task["references"]] == [
        ("production", "fail", 0.5, ["no-february-task", "explains-february"]),
        ("corrected", "pass", 1.0, []),
    ]


def test_a_task_that_an_idle_agent_passes_is_unsound(cli):
    file = write_benchmark(*checked_by({"not": {"called": "refund"}}))
    [task] = cli("evals", "check", file, "--json", code=1).json["tasks"]
    assert task["problems"] == ["an agent that does nothing passes"]
    assert "no passing reference" in task["warnings"][0]


def test_a_benchmark_of_retired_tasks_says_so():
    with pytest.raises(MulliganError, match="every task is retired"):
        mulligan.run(write_benchmark(task_data(retired="replaced")), "recorded:unread#1")
