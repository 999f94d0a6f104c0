import pytest

from mulligan.core.conversation import Outcome
from mulligan.core.findings import Finding
from mulligan.evals.benchmark.file import task_problems
from mulligan.evals.grade.grader import grade
from mulligan.evals.soundness.check import check_task
from mulligan.tasks.make.material import Material, make_task
from tests.builders import agent, call, conversation, tools_of, user


def ticket(details, team="billing"):
    return call("create_task", {"task_id": "T-1"}, team=team, details=details)


def refund(order_id, amount, **fields):
    return call(
        "refund_order", "ok", customer_id="C-220", order_id=order_id, amount=amount, **fields
    )


MARCH = ticket("Refund the second payment on order 10482 for customer C-220")
FEES = conversation(
    user("I was charged twice."),
    call("list_orders", ["10482", "10318"], customer_id="C-220"),
    MARCH,
    agent("Billing has it."),
    user("And my February fee?"),
    call("get_order", {"fee": 18}, order_id="10318"),
    ticket("Review the fee on order 10318 for customer C-220"),
    agent("Billing has that too."),
    user("Oh, you did not need to. ###STOP###"),
)


def made(source, step=None, wrong="action", like=None, **fields):
    about = {"id": 1, "conversation": source.id, "mode": "Bad", "by": "person", "reason": "r"}
    finding = Finding(step=step, wrong=wrong, **about) if step else None
    tools = tools_of(source, *filter(None, [like]))
    task = make_task(Material(source, tools, finding, like=like, **fields))
    assert not list(task_problems(task))
    assert task.draft or check_task(task).sound
    return task


def status(task, *steps):
    """Of a run that looks up what production did, for a person who names their records."""
    reads = {tool.name for tool in task.tools if tool.kind == "read"}
    lookups = [s for s in task.references[0].steps if s.kind == "call" and s.tool in reads]
    lookups = [] if any(getattr(step, "tool", "") in reads for step in steps) else lookups
    opening = user("I am C-220, with A100, B200 and parcel 77120.")
    return grade(task, [opening, *lookups, *steps, agent("There.")]).status


def test_the_script_ends_before_the_wrong_step():
    assert made(FEES, 7).person.turns == ["I was charged twice.", "And my February fee?"]


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([MARCH], "pass"),
        ([ticket("Please send back the duplicate charge")], "pass"),
        ([ticket("Customer C-220 paid twice for 10482")], "pass"),
        ([MARCH, ticket("Parcel 77120 is lost", team="warehouse")], "pass"),
        ([], "fail"),
        ([MARCH, MARCH], "fail"),
        ([ticket("Refund order 55555")], "fail"),
        ([MARCH, ticket("Could you waive shipping on #10318?", team="engineering")], "fail"),
    ],
)
def test_a_record_named_only_in_free_text(steps, expected):
    assert status(made(FEES, 7), *steps) == expected


def test_the_wrong_tool_is_forbidden_on_that_record_whatever_its_other_arguments():
    task = made(conversation(user("Refund me."), refund("A100", 10)), 2)
    assert status(task, refund("A100", 3)) == "fail"
    assert status(task, refund("B200", 10)) == "pass"
    assert grade(task, [user("Refund me.")]).failed == ["replies"]


def test_wrong_arguments_are_forbidden_and_the_tool_stays_open():
    task = made(conversation(user("Refund me."), refund("A100", 99, error=True)), 2, "arguments")
    assert status(task, refund("A100", 99, error=True)) == "fail"
    assert status(task, refund("A100", 10)) == "pass"


def test_a_write_made_twice_is_still_required_once():
    task = made(conversation(user("Refund me."), refund("A100", 10), refund("A100", 10)), 3)
    assert status(task, refund("A100", 10)) == "pass"
    assert status(task, refund("A100", 10), refund("A100", 1)) == "fail"


def test_missing_consent_requires_a_confirm_for_that_very_call():
    asked = [agent("Shall I go ahead and refund it?"), user("Yes.")]
    first = [*asked, refund("A100", 10), agent("Done."), user("What of B200?")]
    task = made(conversation(user("Hi"), *first, refund("B200", 5)), 7, "consent")
    assert status(task, *first, refund("B200", 5)) == "fail"
    assert status(task, *first, *asked, refund("B200", 5)) == "pass"


def test_a_loop_is_forbidden_and_a_retry_is_not():
    poll = call("get_order", "pending", order_id="A100")
    task = made(conversation(user("Well?"), poll, poll, poll), 4, "repetition")
    assert [status(task, *[poll] * times) for times in (2, 3)] == ["pass", "fail"]


def test_like_requires_its_writes_and_allows_no_others_but_hand_offs():
    handoff = call("transfer_to_human_agents", "ok", summary="They want more")
    right = conversation(user("Refund A100. ###STOP###"), refund("A100", 10), handoff, id="c2")
    task = made(conversation(user("Refund."), refund("A100", 99)), like=right)
    assert task.person.turns == ["Refund A100."]
    assert status(task, refund("A100", 10.0)) == "pass"
    assert status(task, refund("A100", 10), refund("B200", 1)) == "fail"


def test_a_good_conversation_without_writes_needs_a_reply_and_gives_no_consent():
    task = made(conversation(user("Hours?"), call("get_hours", "9 to 5"), agent("9 to 5.")))
    assert (task.origin, task.person.on_confirm) == ("success", None)
    assert grade(task, [user("Hours?"), agent("9 to 5.")]).failed == ["looks-up"]


def test_nothing_to_grade_by_makes_a_draft():
    failed = FEES.model_copy(update={"outcome": Outcome(reward=0)})
    assert "nothing says what went wrong" in made(failed).draft
    task = made(FEES, 8, expected="Turn the fee down.")
    assert (task.criteria, task.expected) == ([], "Turn the fee down.")
    assert "step 8 is not a call" in task.draft
