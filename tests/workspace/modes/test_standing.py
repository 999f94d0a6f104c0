from datetime import UTC, datetime
from pathlib import Path

import pytest

from mulligan.core.findings import FailureMode
from mulligan.core.run import Plan, Run, TaskStamp
from mulligan.core.trial import Trial
from mulligan.store.modes.census import Sighting
from mulligan.workspace.modes.production import Production
from mulligan.workspace.modes.standing import Cover, showings, standing
from tests.evals.support import criterion, task
from tests.tasks import desk

FIX = FailureMode(name="Overpays", decision="fix")
A, B = task(slug="a"), task(slug="b", instructions="Be kind.")
STATUS = {"P": "pass", "F": "fail", "E": "error"}


def day(number):
    return datetime(2026, 3, number, tzinfo=UTC)


def run(number, tasks=(A, B), build="1", **agents):
    """Each agent's trials, as "PP PF" for two tasks."""
    plan = Plan(
        started=day(number),
        benchmark="b.json",
        tasks=[TaskStamp.of(each) for each in tasks],
        agents=dict.fromkeys(agents, build),
        trials=2,
        max_steps=9,
        max_seconds=9,
    )
    trials = [
        Trial(task=each.slug, agent=agent, trial=n, status=STATUS[mark], reward=None)
        for agent, marks in agents.items()
        for each, own in zip(tasks, marks.split(), strict=True)
        for n, mark in enumerate(own, 1)
    ]
    return showings(f"run-{number}", Run(plan, trials))


def stands(*runs, mode=FIX, tasks=(A, B), marked=None):
    # Newest first, as the shelf lists them.
    shown = [each for some in reversed(runs) for each in some]
    seen = Production(latest=[Sighting("chat-7", day(marked))] if marked else [])
    return standing(mode, map(Cover.of, tasks), shown, seen)


def test_a_mode_is_found_then_decided_then_covered():
    assert stands(mode=FailureMode(name="x"), tasks=()).stage == "found"
    assert stands(tasks=()).stage == "decided"
    assert stands().stage == "covered by tasks"


@pytest.mark.parametrize("change", [{"decision": "fine"}, {"retired": True}])
def test_what_is_not_raised_is_never_back_again(change):
    mode = FIX.model_copy(update=change)
    assert stands(run(1, x="PP PP"), run(2, x="FF FF"), mode=mode).stage == "decided"


def test_drafts_and_retired_tasks_cover_nothing_and_hold_nothing_back():
    unused = [task(slug="c", draft="no criterion"), task(slug="d", retired="old", now="then")]
    assert stands(tasks=unused).reason == "You said to fix it. Its tasks are drafts or retired."
    assert stands(run(1, x="PP PP"), tasks=[A, B, *unused]).stage == "passing"


def test_an_unsound_task_covers_nothing_and_its_pass_shows_nothing():
    idle_passes = [criterion("none", {"not": {"called": "refund"}})]
    unsound = task(failure_mode="Overpays", criteria=idle_passes)
    found = stands(run(1, tasks=[unsound], x="PP"), tasks=[unsound])
    assert (found.stage, "unsound" in found.reason) == ("decided", True)


def test_an_older_version_of_a_task_proves_nothing_but_a_rename_changes_nothing():
    passed = run(1, x="PP PP")
    assert (
        stands(passed, tasks=[task(slug="a", instructions="New."), B]).stage == "covered by tasks"
    )
    assert stands(passed, tasks=[task(slug="z", failure_mode="New"), B]).stage == "passing"


@pytest.mark.parametrize(
    ("runs", "stage", "shown_by"),
    [
        ([run(1, x="PP PP")], "passing", 1),
        ([run(1, x="PP PF")], "covered by tasks", 1),
        ([run(1, x="PP PE")], "covered by tasks", 1),
        ([run(1, x="PP P")], "covered by tasks", 1),
        ([run(1, x="PP FF", y="FF PP")], "covered by tasks", 1),
        ([run(1, old="FF FF", new="PP PP")], "passing", 1),
        ([run(1, [A], x="PP"), run(2, [B], x="PP")], "passing", 2),
        ([run(1, [A], x="PP"), run(2, [B], "2", x="PP")], "covered by tasks", 2),
        ([run(1, x="PP PP"), run(2, x="EE EE")], "passing", 1),
        ([run(1, x="PP PP"), run(2, x="PP PF")], "back again", 2),
        ([run(1, x="PP PP"), run(2, [B], "2", x="FE")], "back again", 2),
        ([run(1, x="PP PP"), run(2, y="PP FF")], "back again", 2),
        ([run(1, x="PP PP"), run(2, x="FF PP", y="PP PP")], "back again", 2),
        ([run(1, x="PP PP"), run(2, x="PP PP", y="FF PP")], "passing", 2),
        ([run(1, old="FF FF"), run(2, new="PP PP"), run(3, old="FF FF")], "passing", 2),
        ([run(1, x="PP PP"), run(2, x="FF FF"), run(3, x="PP PP")], "passing", 3),
    ],
)
def test_runs(runs, stage, shown_by):
    found = stands(*runs)
    assert (found.stage, found.run) == (stage, f"run-{shown_by}")


def test_with_no_rate_a_later_mark_brings_it_back_until_a_newer_run_passes():
    assert stands(run(2, x="PP PP"), marked=1).stage == "passing"
    back = stands(run(2, x="PP PP"), marked=3)
    assert (back.stage, back.conversations) == ("back again", ["chat-7"])
    assert "chat-7" in back.reason
    assert "clears when" in back.reason
    assert stands(run(2, x="PP PP"), run(4, x="PP PP"), marked=3).stage == "passing"


def test_a_failed_run_is_named_with_what_clears_it():
    reason = stands(run(1, x="PP PP"), run(2, x="PP PF")).reason
    assert "x failed in run run-2. It clears when a newer run passes its 2 tasks." in reason


def test_a_run_of_the_anonymised_download_counts_until_its_task_changes():
    with desk.marked() as workspace:
        workspace.findings.correct(1, desk.FIX)
        workspace.modes.decide("Guess", fix=True)
        [made] = workspace.tasks.make(finding=1)
        workspace.store.tasks.replace([(made.task, named(made.task, "Serve nq@quist.test."))])
        Path("sent.json").write_text(workspace.tasks.export_text(anonymise=True))
        assert "quist" not in Path("sent.json").read_text()
        assert workspace.evals.run("sent.json", wipes_once, trials=1)
        assert workspace.modes.show("Guess").standing == "passing"
        [stored] = workspace.store.tasks
        workspace.store.tasks.replace([(stored, named(stored, "Serve anyone."))])
        assert workspace.modes.show("Guess").standing == "covered by tasks"


def wipes_once(messages, tools):
    return desk.fixed(messages, tools) if len(messages) == 1 else "That one is wiped."


def named(task, instructions):
    return task.model_copy(update={"instructions": instructions})
