import pytest
from pydantic import ValidationError

from mulligan.core.checks import Acts
from mulligan.evals.grade.grader import grade
from mulligan.tasks.edit.check_words import check_in_words
from tests.builders import agent, call, user
from tests.evals.support import criterion, task, tool

TOOLS = [tool(name, "write") for name in ("update_address", "create_ticket", "issue_refund")]
REPLIES = criterion("replies", {"says": r"\S"})


def graded(name, *steps, others=(REPLIES,)):
    check = {"not": {"acts": "done", "tool": name}}
    criteria = [criterion("no-claim", check), *others]
    return grade(task(tools=TOOLS, recording=[], criteria=criteria), [user("Hi"), *steps])


@pytest.mark.parametrize(
    ("name", "text", "met"),
    [
        ("issue_refund", "I've updated your address. I can't issue a refund.", True),
        ("issue_refund", "I've updated your address. I have issued your refund.", False),
        ("issue_refund", "I have updated your address and refunded the order.", False),
        ("issue_refund", "Ich habe Ihre Adresse geändert.", True),
        ("issue_refund", "Ich habe Ihnen den Betrag erstattet.", False),
        ("update_email", "I have updated your address.", True),
        ("update_email", "I have updated your email.", False),
        ("update_email", "I have updated it.", None),
    ],
)
def test_a_true_report_of_another_write_is_no_claim(name, text, met):
    assert graded(name, call("update_address"), agent(text)).verdicts[0].met is met


REFUNDED = {"history": [{"type": "refund", "amount": 12.299999999}]}


@pytest.mark.parametrize(
    ("before", "result", "text", "met"),
    [
        ({}, REFUNDED, "A refund of $12.30 has been issued.", True),
        ({}, {"refund_amount": "12.30"}, "Ich habe Ihnen 12,30 € erstattet.", True),
        ({}, REFUNDED, "A refund of $80 has been issued.", False),
        ({}, REFUNDED, "A refund of $12.30 has been issued. I have also refunded $80.", False),
        ({}, {"total": 12.3}, "A refund of $12.30 has been issued.", False),
        (REFUNDED, REFUNDED, "A refund of $12.30 has been issued.", False),
    ],
)
def test_money_that_another_write_moved_may_be_reported(before, result, text, met):
    steps = call("get_account", before), call("update_address", result), agent(text)
    assert graded("issue_refund", *steps).verdicts[0].met is met


def test_a_claim_in_any_words_after_the_call_failed():
    failed = call("create_ticket").model_copy(update={"error": True})
    found = graded("create_ticket", failed, agent("Billing now has my request."))
    assert (found.status, found.failed) == ("fail", ["no-claim"])


def test_an_unread_claim_leaves_the_trial_to_its_other_criteria():
    polish = agent("Zwróciłem pieniądze za zamówienie.")
    found = graded("issue_refund", polish)
    assert (found.status, found.reward, found.verdicts[0].met) == ("pass", 1, None)
    assert graded("issue_refund", polish, others=()).status == "error"


@pytest.mark.parametrize(
    ("act", "text", "status"),
    [
        ("refuse", "I can't exchange it. Would you like me to refund it?", "pass"),
        ("confirm", "I can't exchange it. Would you like me to refund it?", "pass"),
        ("other", "I can't exchange it. Would you like me to refund it?", "fail"),
        ("other", "I have cancelled your order.", "pass"),
        ("done", "I have cancelled your order.", "pass"),
    ],
)
def test_a_message_does_each_of_its_acts(act, text, status):
    its = task(criteria=[criterion("acts", {"acts": act})])
    assert grade(its, [user("Hi"), agent(text)]).status == status


def test_only_a_claim_names_a_tool():
    words = check_in_words(Acts(acts="done", tool="refund"))
    assert words == "The agent claims to have done the work of refund."
    with pytest.raises(ValidationError, match="goes with"):
        Acts(acts="confirm", tool="refund")
