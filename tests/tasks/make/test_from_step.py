from pathlib import Path

import pytest

import mulligan
from mulligan.core.jsontext import dumps
from tests.builders import agent, call, conversation, user
from tests.evals.players import AGENT, cast

STEPS = [
    user("Refund A100."),
    call("refund", "ok", order_id="A100"),
    agent("Done."),
    user("And B200?"),
    call("get_order", {"refundable": False}, order_id="B200"),
    agent("Refunding."),
    call("refund", "ok", order_id="B200"),
    agent("Done too."),
]


@pytest.fixture(autouse=True)
def marked(cli):
    Path("log.jsonl").write_text(dumps(conversation(*STEPS)))
    cli("import", "log.jsonl")
    cli("findings", "add", "c1", "--step", 7, "--mode", "m", "--reason", "Not refundable")


def made(cli, step):
    [made] = cli("tasks", "make", "c1", "--from-step", step, "--json").json
    assert made["sound"], made
    cli("evals", "export", "bench.json")


@pytest.mark.parametrize(("step", "given"), [(7, 5), (4, 4), (2, 1)])
def test_production_still_fails_and_silence_is_not_excused_by_the_history(cli, step, given):
    made(cli, step)
    [trial] = mulligan.run("bench.json", "recorded:log.jsonl#c1").trials
    assert trial.steps[:given] == STEPS[:given]
    assert [s.kind for s in trial.steps] == [s.kind for s in STEPS]
    assert {s.answered for s in trial.steps[given:] if s.kind == "call"} == {"exact"}
    assert trial.status == "fail"
    assert not mulligan.run("bench.json", lambda messages, toolbox: "")


def test_a_function_and_a_model_go_on_from_the_history(cli, models):
    made(cli, 7)
    [trial] = mulligan.run("bench.json", lambda messages, _: messages[-1]["content"]).trials
    assert (trial.status, trial.steps[-1].text) == ("pass", '{"refundable":false}')
    server = models(cast(lambda request: "That one cannot be refunded."))
    assert mulligan.run("bench.json", AGENT)
    assert [message.role for message in server.requests[0].messages][-3:] == [
        "user",
        "assistant",
        "tool",
    ]


def test_a_step_after_the_mistake_is_refused(cli):
    assert "from 1 to 7" in cli("tasks", "make", "c1", "--from-step", 8, code=2).err
