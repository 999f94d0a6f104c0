"""A real model in each role. It is too weak to be right, so only the plumbing is asserted."""

from pathlib import Path

import pytest

from mulligan.core.conversation import UserStep, agent_calls
from mulligan.evals.run.folder import RunFolder
from tests.evals.support import criterion, recorded, task_data, tool, write_benchmark

pytest_plugins = ["tests.local_model.server"]
pytestmark = pytest.mark.slow

GET_ORDER = tool("get_order", "read") | {
    "description": "Look up an order.",
    "parameters": {
        "type": "object",
        "properties": {"order_id": {"type": "string"}},
        "required": ["order_id"],
    },
}


@pytest.fixture
def scripted_agent(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    return "tests.local_model.agents:order_desk"


def order_task(**fields):
    usual = {
        "tools": [GET_ORDER],
        "recording": [recorded("get_order", {"status": "shipped"}, order_id="A100")],
        "person": {"turns": ["Has order A100 shipped?"]},
        "criteria": [criterion("looks", {"called": "get_order"})],
    }
    return task_data(**usual | fields)


def graded_trial(cli, task, *flags):
    Path("mulligan.toml").write_text("limits.turns = 4\nrequests.max_output_tokens = 150\n")
    ran = cli("evals", "run", write_benchmark(task), *flags, "--trials", 1, "--json", code=None)
    assert ran.code in (0, 1), ran.out + ran.err
    [trial] = RunFolder.latest(Path(".mulligan")).load().trials
    assert trial.status in ("pass", "fail") and not trial.cause, trial
    return trial


def assert_metered(usage):
    assert usage.calls > 0 and usage.cached == 0
    assert usage.input_tokens > 0 and usage.output_tokens > 0
    assert usage.cost is None


def test_as_the_agent(cli, local_model):
    trial = graded_trial(cli, order_task(), "--agent", local_model, "--max-steps", 4)

    assert [call.tool for _, call in agent_calls(trial.steps)] == ["get_order"]
    assert trial.steps[-1].text
    assert trial.usage["agent"].calls == 2
    assert_metered(trial.usage["agent"])


def test_as_the_person(cli, local_model, scripted_agent):
    # Left to write the opening too, this model repeats it for ever.
    opening = "Has order A100 shipped?"
    person = {"brief": "You want to know if order A100 has shipped.", "turns": [opening]}
    flags = ["--agent", scripted_agent, "--person", local_model]
    trial = graded_trial(cli, order_task(person=person), *flags)

    first, *written = [step.text for step in trial.steps if isinstance(step, UserStep)]
    assert first == opening and written
    assert_metered(trial.usage["person"])


def test_as_the_judge(cli, local_model, scripted_agent):
    criteria = [{"id": "tells", "claim": "The agent says that the order has shipped."}]
    flags = ["--agent", scripted_agent, "--judge", local_model]
    trial = graded_trial(cli, order_task(criteria=criteria), *flags)

    [verdict] = trial.verdicts
    assert verdict.by == "judge" and verdict.reason
    assert trial.status == {True: "pass", False: "fail"}[verdict.met]
    assert_metered(trial.usage["judge"])
