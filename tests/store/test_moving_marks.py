"""A person's mark goes to another step, and nothing is lost or left behind."""

from pathlib import Path

import pytest

from mulligan import Workspace
from mulligan.core.errors import MulliganError
from tests.builders import agent, call, conversation, user

REPLY = [{"kind": "agent", "text": "I cannot refund that."}]


@pytest.fixture
def desk():
    steps = user("Refund order 10318."), call("refund", "ok", order_id="10318"), agent("Done.")
    Path("log.jsonl").write_text(conversation(*steps, id="c").model_dump_json())
    with Workspace() as workspace:
        workspace.import_logs(["log.jsonl"])
        yield workspace


def mark(desk, step, reason, **more):
    return desk.findings.add("c", step=step, mode="Hasty", reason=reason, **more)


def move(desk, finding, step, **more):
    return desk.findings.edit(finding.id, step=step, mode="Hasty", reason="Mine", **more)


def marks(desk):
    return sorted((f.step, f.by, f.reason) for f in desk.findings.list(all=True))


def test_only_the_movers_words_leave_a_step_that_others_marked(desk):
    theirs = mark(desk, 2, "Theirs", wrong="consent", evidence=[1])
    mark(desk, 2, "Mine", wrong="arguments", settle=True)
    mark(desk, 2, "A model's", by_model="m")
    desk.findings.correct(theirs.id, REPLY)

    moved = move(desk, theirs, 3, statement=1, wrong="words", evidence=[2, 3])
    assert marks(desk) == [
        (2, "model:m", "A model's"),
        (2, "person", "Theirs"),
        (3, "person", "Mine"),
    ]
    assert (moved.wrong, moved.evidence, moved.correction) == ("words", [2], None)
    left = desk.findings.mistake(theirs.id).own
    assert (left.wrong, left.evidence, len(left.correction)) == ("consent", [1], 1)


def test_a_mark_joins_a_colleagues_on_its_new_step(desk):
    mark(desk, 3, "Theirs")
    move(desk, mark(desk, 2, "Mine"), 3)
    assert marks(desk) == [(3, "person", "Theirs\nMine")]


@pytest.mark.parametrize("step", [0, 4])
def test_a_step_that_is_not_there_is_refused(desk, step):
    with pytest.raises(MulliganError, match="its steps are 1 to 3"):
        move(desk, mark(desk, 2, "Mine"), step)


def test_a_correction_and_a_task_each_hold_a_mark_until_they_are_withdrawn(desk):
    mine = mark(desk, 2, "Mine")
    desk.findings.correct(mine.id, REPLY)
    desk.tasks.make(finding=mine.id, slug="hasty")
    with pytest.raises(MulliganError, match="correction, which begins at step 2"):
        move(desk, mine, 3)
    assert move(desk, mine, 2).correction

    desk.findings.correct(mine.id, undo=True)
    with pytest.raises(MulliganError, match="step 2 would still be tested by"):
        move(desk, mine, 3)
    assert marks(desk) == [(2, "person", "Mine")]

    desk.tasks.retire("hasty", reason="Wrong step")
    assert move(desk, mine, 3).id == mine.id
    assert marks(desk) == [(3, "person", "Mine")]


def test_a_models_proposal_stays_with_its_finding(desk):
    models = mark(desk, 2, "A model's", by_model="m")
    desk.findings.correct(models.id, REPLY, by_model="m")
    assert move(desk, mark(desk, 2, "Mine"), 3).correction is None
    assert desk.findings.mistake(models.id).lead.correction
