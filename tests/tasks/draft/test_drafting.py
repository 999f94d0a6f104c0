"""A model writes the correction and what needs meaning. Code derives the rest."""

import json
from pathlib import Path

import pytest

from mulligan import Workspace
from mulligan.core.errors import MulliganError
from tests.evals.players import AGENT, JUDGE, approving, prompt_of
from tests.tasks.desk import EARLIER, FIX, WRONG, add, chat, marked

SENTENCE = "Wipe the older </runs> laptop."
FACT = {"text": "It is slow.", "disclose": "when_asked", "asked_by": ["why"], "terms": ["slow"]}
YEAR = {"id": "year", "claim": "It names the laptop's year.", "pattern": "2019"}
VOUCHER = {"id": "voucher", "claim": "It offers a voucher.", "pattern": "voucher"}
KIND = {"id": "kind", "claim": "It is kind."}


def wiping(device="DEV-7061", tool="wipe_device", first=(), **fields):
    wipe = {"kind": "call", "tool": tool, "arguments": json.dumps({"device_id": device})}
    return json.dumps({"steps": [*first, wipe, FIX[1].model_dump()]} | fields)


def meaning(*claims, **fields):
    return json.dumps({"brief": "You want a wipe.", "facts": [FACT], "claims": claims} | fields)


@pytest.fixture
def drafting(models):
    def start(*corrections, meanings=None):
        left = {False: list(corrections), True: meanings or [meaning()]}

        def play(request):
            if JUDGE.endswith(request.model):
                return approving(request)
            answers = left["<existing_criteria>" in prompt_of(request)]
            return answers.pop(0) if len(answers) > 1 else answers[0]

        return models(play).requests

    return start


def test_a_models_correction_is_marked_until_a_person_confirms_it(drafting, cli):
    requests = drafting(wiping())
    with marked() as workspace:
        cli("findings", "correct", 1, "--model", AGENT, "--expected", SENTENCE)
        [found] = workspace.findings.list()
        assert (found.correction, found.correction_by) == (FIX, f"model:{AGENT}")
        assert "Wipe the older" in prompt_of(requests[0])
        assert prompt_of(requests[0]).count("</runs>") == 1
        task = workspace.tasks.make(finding=1)[0].task
        assert (task.references[-1].label, task.expected) == ("corrected (model-written)", SENTENCE)
        assert workspace.findings.confirm(1).correction_by == "person"
        assert workspace.tasks.make(finding=1)[0].task.references[-1].label == "corrected"
        assert "--undo" in cli("findings", "correct", 1, "--model", AGENT, code=2).err
        assert workspace.findings.confirm(1, undo=True).correction_by == f"model:{AGENT}"


@pytest.mark.parametrize(
    ("bad", "told"),
    [
        ("Sure!", "cannot be used"),
        (wiping(tool="wipe"), "no tool is named"),
        (wiping(tool="get_device"), "nobody recorded"),
        (wiping("DEV-9999"), "made up DEV-9999"),
        (wiping("DEV-9999", first=[{"kind": "user", "text": "DEV-9999."}]), "made up DEV-9999"),
    ],
)
def test_a_correction_that_cannot_work_is_repaired(drafting, bad, told):
    requests = drafting(bad, wiping())
    with marked() as workspace:
        assert workspace.findings.correct(1, model=AGENT).correction == FIX
    assert told in requests[1].messages[-1].text


def test_a_model_that_fails_stores_no_correction_and_leaves_a_draft(drafting):
    drafting("Sure!")
    with marked() as workspace:
        with pytest.raises(MulliganError, match="wrote no correction"):
            workspace.findings.correct(1, model=AGENT)
        assert "no usable answer" in workspace.tasks.make(finding=1, model=AGENT)[0].draft
        assert workspace.findings.list()[0].correction is None


def test_a_spent_budget_makes_nothing(drafting):
    drafting(wiping())
    with marked() as workspace:
        assert workspace.tasks.make(finding=1, model="openai:gpt-4o", budget=0).not_made == 1


@pytest.mark.parametrize(
    ("judge", "kept"), [(False, ["year"]), (True, ["year", "voucher", "kind"])]
)
def test_making_a_task_goes_by_a_correction_and_adds_only_meaning(drafting, judge, kept):
    drafting(wiping(), meanings=[meaning(YEAR | {"pattern": "("}), meaning(YEAR, VOUCHER, KIND)])
    with Path("mulligan.toml").open("a") as settings:
        settings.write(f'\n[models]\njudge = "{JUDGE}"\n' * judge)
    with marked() as workspace:
        [drafted] = workspace.tasks.make(finding=1, model=AGENT)
        assert workspace.findings.list()[0].correction == FIX
        [derived] = workspace.tasks.make(finding=1, replace=True)
    exact = derived.task.criteria
    assert drafted.task.criteria[: len(exact)] == exact
    assert [each.id for each in drafted.task.criteria[len(exact) :]] == kept
    assert drafted.task.person.facts[-1].asked_by == ["why"]
    assert drafted.sound or judge  # This judge approves of production too.


def test_with_no_finding_the_model_says_which_step_was_wrong(drafting):
    drafting(wiping(wrong_step=9), wiping(wrong_step=3))
    with Workspace() as workspace:
        add(workspace, chat(*EARLIER, *WRONG))
        [drafted] = workspace.tasks.make("c1", expected=SENTENCE, model=AGENT)
        assert (drafted.sound, drafted.draft, workspace.findings.list()) == (True, None, [])
        assert drafted.task.references[-1].steps[2].arguments == FIX[0].arguments
        assert workspace.tasks.make("c1", expected=SENTENCE, model=AGENT)[0].slug == drafted.slug
