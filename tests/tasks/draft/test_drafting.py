import asyncio
import json

import pytest

from mulligan.evals.soundness.check import check_task
from mulligan.models.errors import BudgetSpent
from mulligan.models.hub import Models
from mulligan.settings import load_settings
from mulligan.tasks.draft.drafter import LABEL, ROUNDS, draft
from tests.builders import agent, call, user
from tests.evals.players import AGENT, JUDGE, approving, prompt_of, refunding
from tests.evals.support import criterion, task
from tests.models.server import Call, Reply

ASK = user("Refund order A100, please.")
PRODUCTION = [ASK, call("refund", "ok", order_id="A100", amount=99), agent("Sent </runs> 99.")]
NOT_99 = criterion("not-99", {"not": {"called": "refund", "where": {"amount": 99}}})
REFUNDS = criterion("refunds", json.dumps({"called": "refund", "where": {"amount": 12.5}}))
LOOKS = criterion("looks", {"called": "get_order"})
TELLS = {"id": "tells", "claim": "It says so.", "fallback": json.dumps({"says": "refunded"})}
FACT = {"text": "It broke.", "disclose": "when_asked", "asked_by": ["why"], "terms": ["broke"]}


def proposal(*criteria, **fields):
    criteria = criteria or (REFUNDS, LOOKS, TELLS)
    answer = {"brief": "You want a refund.", "facts": [FACT], "advice": "Look first."}
    return json.dumps(answer | {"criteria": criteria} | fields)


def made(*criteria, **fields):
    production = {"label": "production", "expect": "fail", "steps": PRODUCTION}
    about = {"source": {"conversation": "c1", "step": 2}, "references": [production]}
    return task(criteria=list(criteria or [NOT_99]), **about | fields)


def is_drafting(request):
    return "<existing_criteria>" in prompt_of(request)


@pytest.fixture
def drafted(models):
    def run(source, *proposals, acting=refunding, judging=None, budget=None):
        left = list(proposals)

        def play(request):
            if JUDGE.endswith(request.model):
                return judging(request)
            if is_drafting(request):
                return left.pop(0) if len(left) > 1 else left[0]
            return acting(request)

        async def go():
            async with Models(load_settings(), budget=budget) as hub:
                model = await hub.open(AGENT if budget is None else "openai:gpt-4o")
                judge = await hub.open(JUDGE) if judging else None
                return await draft(source, model, reason="Too much", note="Pay 12.5", judge=judge)

        server = models(play)
        return asyncio.run(go()), server.requests

    return run


def test_a_drafted_task_is_sound_and_its_reference_was_really_played(drafted):
    result, requests = drafted(made(expected="Refund 12.5"), proposal())
    assert check_task(result).sound
    assert [each.id for each in result.criteria] == ["not-99", "refunds", "looks", "tells"]
    assert (result.person.turns, result.person.facts[0].asked_by) == ([ASK.text], ["why"])
    corrected = result.references[-1]
    assert (corrected.label, corrected.steps[1].result["total"]) == (LABEL, 12.5)
    assert "Pay 12.5" in prompt_of(requests[0])
    assert prompt_of(requests[0]).count("</runs>") == 1
    assert "12.5" not in repr(requests[1])


@pytest.mark.parametrize(
    ("bad", "told"),
    [
        ("Sure!", "cannot be used"),
        (proposal(REFUNDS), "3 to 6 criteria"),
        (proposal(REFUNDS, LOOKS, criterion("x", {"called": "refnud"})), "no tool is named"),
        (proposal(REFUNDS, LOOKS, criterion("x", {"says": "("})), "not a valid pattern"),
        (proposal(REFUNDS, LOOKS, criterion("x", "{")), "not JSON"),
        (proposal(REFUNDS, LOOKS, criterion("x", None)), "a check or a fallback"),
        (proposal(facts=[FACT | {"asked_by": ["("]}]), "not a valid pattern"),
        (proposal(advice="Use voucher V-991."), "gives away V-991"),
        (proposal(REFUNDS, LOOKS, criterion("x", {"says": "voucher"})), "should pass, but"),
    ],
)
def test_a_bad_proposal_is_repaired(drafted, bad, told):
    result, requests = drafted(made(), bad, proposal())
    assert check_task(result).sound
    assert told in [each for each in requests if is_drafting(each)][1].messages[-1].text


def test_repairs_are_bounded(drafted):
    never = proposal(REFUNDS, LOOKS, criterion("x", {"says": "voucher"}))
    result, requests = drafted(made(), never)
    assert "unsound after 3 attempts" in result.draft
    assert "voucher" in result.draft
    assert sum(map(is_drafting, requests)) == ROUNDS


def test_a_model_that_fails_leaves_a_draft(drafted):
    result, _ = drafted(made(), "Sure!")
    assert "no usable answer" in result.draft
    assert result.criteria == made().criteria


def test_a_spent_budget_is_not_swallowed(drafted):
    with pytest.raises(BudgetSpent):
        drafted(made(), proposal(), budget=0)


def writing(**arguments):
    def act(request):
        if any(message.role == "tool" for message in request.messages):
            return "Refunded."
        return Reply(calls=[Call("get_order", {"order_id": "A100"}), Call("refund", arguments)])

    return act


def test_a_reference_that_makes_up_a_record_is_refused(drafted):
    result, _ = drafted(made(), proposal(), acting=writing(order_id="Z900", amount=12.5))
    assert "made up Z900" in result.draft


def test_a_model_free_criterion_goes_only_if_it_is_the_obstacle(drafted):
    too_wide = criterion("no-refund", {"not": {"called": "refund"}})
    result, _ = drafted(made(too_wide), proposal(REFUNDS, NOT_99, TELLS))
    assert check_task(result).sound
    assert [each.id for each in result.criteria] == ["refunds", "not-99", "tells"]


def test_a_reference_that_repeats_the_mistake_does_not_lift_its_ban(drafted):
    lax = proposal(criterion("refunds", {"called": "refund"}), LOOKS, TELLS)
    result, _ = drafted(made(), lax, acting=writing(order_id="A100", amount=99))
    assert "not-99" in result.draft


def test_the_judge_decides_claims_and_its_failure_is_told(drafted):
    assert not drafted(made(), proposal(), judging=approving)[0].draft
    result, _ = drafted(made(), proposal(), judging=lambda request: "Hm.")
    assert result.draft.startswith("it could not be checked: the judge")
