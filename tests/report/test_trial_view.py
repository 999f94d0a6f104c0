import pytest

from mulligan.report.trial_view import Difference, first_difference, production
from tests.builders import agent, call, user
from tests.evals.support import task

ASK, LOOK = user("Refund A100."), call("get_order", {"total": 5}, order_id="A100")
REFUND = call("refund", order_id="A100", amount=5, note="Late")
BEFORE = [ASK, agent("One moment."), LOOK, REFUND, agent("Done.")]


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (BEFORE, None),
        ([*BEFORE, user("###STOP###")], None),
        ([ASK, LOOK, call("refund", order_id="A100", amount=6)], Difference("calls", 4, 3)),
        ([ASK, LOOK, agent("No.")], Difference("calls", 4, None)),
        (
            [ASK, LOOK, call("refund", order_id="A100", amount=5, note="As for order 10318")],
            Difference("calls", 4, 3),
        ),
        ([*BEFORE, LOOK], Difference("calls", None, 6)),
        ([*BEFORE[:4], agent("Refunded.")], Difference("steps", 5, 5)),
        (
            [*BEFORE[:3], call("refund", amount=5.0, order_id="A100", note="Slow")],
            Difference("steps", 4, 4),
        ),
    ],
)
def test_calls_are_compared_before_words(steps, expected):
    assert first_difference(task(), BEFORE, steps) == expected


def test_production_is_preferred_to_other_references():
    references = [{"label": name, "expect": "pass", "steps": []} for name in ("a", "production")]
    assert production(task(references=references)).label == "production"
    assert production(task(references=references[:1])).label == "a"
    assert production(task()) is None
