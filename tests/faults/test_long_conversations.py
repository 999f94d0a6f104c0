"""Work, counted in calls of our own functions, grows in step with a conversation's length."""

import cProfile
import json
import pstats
from collections import Counter
from functools import partial
from pathlib import Path

import pytest

import mulligan
from mulligan.core.checks import Called, InOrder
from mulligan.core.task import Criterion, with_unique_ids
from mulligan.review.detectors import BUILT_IN
from mulligan.tasks.make.case import Case
from mulligan.tasks.make.criteria import from_reference
from tests.builders import agent, call, conversation, tools_of, user

SOURCE = str(Path(mulligan.__file__).parent)
ONE = {"order_id": "W100000"}


def order(at):
    return {"order_id": f"W{100000 + at}"}


def many_records(at):
    return [
        user(f"Please cancel order W{100000 + at}."),
        call("get_order", order(at) | {"total": 10 + at, "status": "pending"}, **order(at)),
        agent(f"It totals ${10 + at}. Shall I cancel it?"),
        user("Yes."),
        call("cancel_order", order(at) | {"refund": 10 + at}, **order(at)),
        agent(f"I have cancelled it and refunded ${10 + at}."),
    ]


def one_record(at):
    return [
        user(f"Set the quantity of W100000 to {at + 2}."),
        call("get_order", ONE | {"quantity": at + 1}, **ONE),
        call("update_order", ONE | {"quantity": at + 2}, **ONE, quantity=at + 2),
        agent("I have updated it."),
    ]


def polling(at):
    return [
        user("Where is W100000 now?"),
        call("get_order", ONE | {"status": "shipped", "miles": at}, **ONE),
        agent("It has been shipped."),
    ]


def failing(at):
    return [
        user(f"What about the weather on day {at}?"),
        call("cancel_order", "No such order", error=True, **order(at)),
        agent("Here you are."),
    ]


def steps_of(shape, turns):
    return [step for at in range(turns) for step in shape(at)]


def work(action, *arguments):
    with cProfile.Profile() as profile:
        action(*arguments)
    found = pstats.Stats(profile).stats.items()
    return Counter({where: calls for where, (_, calls, *_) in found if SOURCE in where[0]})


def outgrowing(short, long, turns):
    """At three times the length a square is ninefold. `turns` is the greater length."""
    return {
        where: (short[where], calls)
        for where, calls in long.items()
        if calls > max(6 * short[where], turns * turns / 4) and short[where]
    }


@pytest.mark.parametrize("shape", [many_records, one_record, polling, failing])
def test_every_detector(shape):
    def review(turns):
        chat = conversation(*steps_of(shape, turns))
        tools = tools_of(chat)
        return work(lambda: [list(each.detect(chat, tools)) for each in BUILT_IN])

    assert outgrowing(review(50), review(150), 150) == {}


@pytest.mark.slow
@pytest.mark.parametrize("shape", [many_records, one_record, polling])
def test_from_a_log_to_a_run(cli, tmp_path, monkeypatch, switch_workspace, shape):
    def commands(turns):
        (tmp_path / str(turns)).mkdir()
        monkeypatch.chdir(tmp_path / str(turns))
        switch_workspace(f"store of {turns}")
        steps = steps_of(shape, turns)
        Path("log.jsonl").write_text(conversation(*steps).model_dump_json())
        Path("right.json").write_text(json.dumps([{"kind": "agent", "text": "I cannot do that."}]))
        last = len(steps) - (shape is not polling)  # The last write, or else the last reply.
        script = [
            "import log.jsonl",
            "tasks make c1",
            f"findings add c1 --step {last} --mode Other --reason Wrong",
            "findings correct 1 right.json",
            "tasks make --finding 1 --slug corrected",
            "conversations show c1",
            "evals export b.json",
        ]
        run = "evals run b.json --agent recorded:log.jsonl#c1 --trials 1 --max-steps 9999"
        # Production passes its own task, and fails the corrected one.
        return sum((work(cli, *line.split()) for line in script), Counter()) + work(
            partial(cli, code=1), *run.split()
        )

    assert outgrowing(commands(20), commands(60), 60) == {}


def test_a_right_run_past_the_usual_step_limit_passes_unless_that_limit_is_chosen(cli):
    Path("log.jsonl").write_text(conversation(*steps_of(many_records, 35)).model_dump_json())
    for line in ("import log.jsonl", "tasks make c1", "evals export b.json"):
        cli(*line.split())
    run = ("evals", "run", "b.json", "--agent", "recorded:log.jsonl#c1")
    assert cli(*run, "--json").json["trials"][0]["status"] == "pass"
    assert "step limit of 200" in cli(*run, "--max-steps", 200, code=1).out


def test_criteria_still_fail_any_swap_in_a_long_chain_of_overwrites():
    steps = steps_of(one_record, 12)
    tools = tools_of(conversation(*steps))
    criteria = from_reference(Case(steps, tools))
    assert not Case(steps, tools).fails(criteria)
    assert sum(isinstance(each.check, InOrder) for each in criteria) < 12 * 4
    for one, other in [(0, 1), (0, 11), (3, 9), (10, 11)]:
        turns = list(range(12))
        turns[one], turns[other] = other, one
        assert Case([step for at in turns for step in one_record(at)], tools).fails(criteria)


def test_criteria_of_one_name_are_numbered_and_a_copy_is_dropped():
    ids = ["calls-a", "calls-a-b", "calls-a", "calls-a"]
    made = [Criterion(id=id, claim=str(at), check=Called(called="a")) for at, id in enumerate(ids)]
    unique = [each.id for each in with_unique_ids([*made, made[0]])]
    assert unique == ["calls-a", "calls-a-b", "calls-a-3", "calls-a-4"]
