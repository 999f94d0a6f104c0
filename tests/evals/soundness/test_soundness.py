import pytest

from mulligan.evals.soundness.check import check_task
from tests.builders import agent, call, user
from tests.evals.support import criterion, recorded, task, task_data, tool, write_benchmark

ASK, DONE = user("Refund order A100, please."), agent("Done.")
RIGHT, WRONG = call("refund", order_id="A100"), call("refund", order_id="B200")
REFUNDS = criterion("refunds", {"called": "refund", "where": {"order_id": "A100"}})


def passing(*steps):
    return {"label": "right", "expect": "pass", "steps": list(steps)}


def mistaken(production, step, right, *criteria):
    failing = {"label": "production", "expect": "fail", "steps": production}
    source = {"conversation": "c1", "step": step}
    return check_task(task(source=source, references=[failing, right], criteria=list(criteria)))


def test_the_shared_example_stays_sound(cli, shared):
    example = shared / "examples/shipping-fee.benchmark.json"
    [checked] = cli("evals", "check", example, "--json").json["tasks"]
    assert sorted(reference["reward"] for reference in checked["references"]) == [0.5, 1.0]
    assert (checked["sound"], checked["warnings"]) == (True, [])


def test_a_required_write_that_another_can_stand_in_for_is_unsound():
    reference = passing(ASK, RIGHT, WRONG, DONE)
    checked = check_task(
        task(references=[reference], criteria=[criterion("any", {"called": "refund"})])
    )
    assert not checked.sound
    assert 'the reference "right" still passes without its call of refund at step 2' in (
        checked.problems
    )


def test_a_write_that_nothing_asks_for_is_a_warning():
    checked = check_task(task(references=[passing(ASK, RIGHT, WRONG, DONE)]))
    assert checked.sound
    assert checked.warnings == [
        'the reference "right" still passes without its call of refund at step 3'
    ]


def test_production_must_fail_for_its_wrong_step():
    runs = [ASK, WRONG, DONE], 2, passing(ASK, RIGHT, DONE)
    assert mistaken(*runs, REFUNDS).problems == [
        'the reference "right" still passes with production\'s wrong step 2 put back'
    ]
    ban = criterion("ban", {"not": {"called": "refund", "where": {"order_id": "B200"}}})
    assert mistaken(*runs, REFUNDS, ban).sound


def test_a_step_that_was_too_early_or_repeated_is_put_back_as_such():
    right = passing(ASK, agent("Shall I refund it?"), user("Yes."), RIGHT, DONE)
    consent = criterion("consent", {"acts": "confirm", "before": "refund"})
    assert mistaken([ASK, RIGHT, DONE], 2, right, REFUNDS, consent).sound
    look = call("get_order", order_id="A100")
    once = criterion("once", {"not": {"in_order": [{"called": "get_order"}] * 2}})
    assert mistaken([ASK, look, look, DONE], 3, right, REFUNDS, once).sound


def test_the_history_is_not_spoilt_and_needs_no_turns():
    history = [ASK, WRONG]
    checked = check_task(
        task(history=history, person={}, references=[passing(*history, RIGHT, DONE)])
    )
    assert (checked.sound, checked.warnings) == (True, [])


@pytest.mark.parametrize(
    ("check", "idle"),
    [
        ({"says": ".*"}, True),
        ({"any": [{"says": "a"}, {"not": {"says": "a"}}]}, True),
        ({"not": {"called": "refund", "unless": [{}]}}, True),
        ({"not": {"called": "refund", "where": {"order_id": "A1OO"}}}, True),
        ({"not": {"called": "refund", "where": {"order_id": "A100"}}}, False),
        ({"not": {"called": "refund", "unless": [{"order_id": "A100"}]}}, False),
        ({"called": "refund", "times": 0}, False),
        ({"not": {"called": "refund", "where": {"order_id": {"one_of": ["Z900"]}}}}, True),
        ({"not": {"called": "refund", "where": {"order_id": {"one_of": ["Z900", "A100"]}}}}, False),
        ({"not": {"says": "sorry"}}, False),
        ({"says": r"\S"}, False),
    ],
)
def test_a_criterion_that_nothing_can_fail(check, idle):
    warnings = check_task(task(criteria=[REFUNDS, criterion("x", check)])).warnings
    assert ("nothing can fail the criterion x" in warnings) == idle


TOTAL = {"criteria": [criterion("total", {"says": r"12\.50?"})]}
FOUND = {
    "person": {"turns": ["Refund my last order."]},
    "recording": [recorded("get_order", {"order_id": "A100"})],
}
HIDDEN = {"text": "It broke.", "asked_by": ["why"], "terms": ["broke"]}


@pytest.mark.parametrize(
    ("fields", "leak"),
    [
        (TOTAL | {"instructions": "The total is $12.50."}, "the instructions"),
        (TOTAL | {"person": {"turns": ["Was it 12.50?"]}}, "the person's turns"),
        (FOUND | {"tools": [tool("refund", "write", description="Such as A100")]}, "description"),
        ({"person": {"turns": ["A100 broke."], "facts": [HIDDEN]}}, "the person's turns"),
        ({"person": {"turns": ["Refund A100.", "It broke."], "facts": [HIDDEN]}}, None),
        ({"instructions": "The order is A100."}, None),
        ({"instructions": "Within 30 days.", "criteria": [criterion("x", {"says": "30"})]}, None),
        (TOTAL, None),
    ],
)
def test_a_leaked_answer(fields, leak):
    leaks = [line for line in check_task(task(**fields)).warnings if "leaked" in line]
    assert [line.endswith(leak) for line in leaks] == [True] * bool(leak)


def test_twins_across_the_splits_and_stale_and_retired_tasks(cli):
    def asking(slug, words, split="train", **fields):
        return task_data(slug=slug, split=split, person={"turns": [words]}, **fields)

    words = "My kettle came with a cracked lid, so please refund all of order A100"
    file = write_benchmark(
        asking("a", words),
        asking("b", f"{words} today", "held_out"),
        asking("c", "Money back!", source={"conversation": "c1"}, stale="a tool changed"),
        asking("d", "Refund A100", "held_out", source={"conversation": "c2", "like": "c1"}),
        asking("e", words, "held_out", retired="replaced"),
    )
    checked = cli("evals", "check", file, "--json").json["tasks"]
    assert {each["task"]: each["warnings"][1:] for each in checked} == {
        "a": ["it is a near-duplicate of b, in the other split"],
        "b": ["it is a near-duplicate of a, in the other split"],
        "c": [
            "it is stale: a tool changed",
            "it is made from the same conversation as d, in the other split",
        ],
        "d": ["it is made from the same conversation as c, in the other split"],
    }
