import pytest

import mulligan
from tests.evals.support import criterion, task_data, tool, write_benchmark

pytestmark = pytest.mark.usefixtures("benchmark")


@pytest.fixture
def benchmark():
    tools = [tool("halve", "read", "amount"), tool("refund", "write", "amount")]
    write_benchmark(
        task_data(tools=tools, recording=[], criteria=[criterion("a", {"says": "^21"})])
    )


@mulligan.tool
def halve(amount):
    if amount < 0:
        raise ConnectionError("no route")
    return amount // 2


@mulligan.tool
def refund(amount):
    raise AssertionError("a write ran")


def answer(messages, toolbox):
    return str(halve(42)) if messages else refund(1)


def test_a_tool_runs_for_real_only_when_named():
    assert mulligan.run("bench.json", answer).trials[0].answered == {"unrecorded": 1}
    [trial] = mulligan.run("bench.json", answer, live=["halve"]).trials
    assert (trial.status, trial.answered) == ("pass", {"live": 1})


def test_a_live_tool_that_cannot_be_reached_is_no_fault_of_the_agents():
    [trial] = mulligan.run("bench.json", lambda *_: refund(halve(-1)), live=["halve"]).trials
    assert (trial.status, "no route" in trial.cause) == ("error", True)


@pytest.mark.parametrize(
    ("choice", "problem"),
    [
        ("refund", "no write is ever executed"),
        ("halv", "halve"),
        ("halve=json:loads", "takes just"),
    ],
)
def test_what_cannot_run_live_is_refused(choice, problem):
    with pytest.raises(mulligan.MulliganError, match=problem):
        mulligan.run("bench.json", answer, live=[choice])
