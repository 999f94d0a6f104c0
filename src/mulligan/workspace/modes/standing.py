"""Where a failure mode stands: found, decided, covered by tasks, passing, or back again.

A mode is back when a run fails the tasks that had passed, or when production shows it again after
its fix. Where its rate is measured, that takes a rise in the rate. Where not, one mark is enough.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from mulligan.core.findings import FailureMode, author_in_words
from mulligan.core.run import Run
from mulligan.core.task import Task
from mulligan.core.wording import counted, listed
from mulligan.evals.soundness.check import check_for_free
from mulligan.workspace.modes.production import Production

Stage = Literal["found", "decided", "covered by tasks", "passing", "back again"]


@dataclass(frozen=True)
class Standing:
    stage: Stage
    reason: str
    run: str | None = None
    """The run that shows it."""
    conversations: Sequence[str] = ()
    """The latest of those that show it to be back."""


@dataclass(frozen=True)
class Cover:
    """A task, as far as a mode's standing needs it."""

    slug: str
    title: str
    failure_mode: str
    hash: str
    unused: Literal["draft", "retired", "unsound"] | None
    aliases: Sequence[str] = ()

    @classmethod
    def of(cls, task: Task, *, judged: bool = False) -> "Cover":
        hash, *aliases = task.hashes()
        unused: Literal["draft", "retired", "unsound"] | None = None
        if not task.runs:
            unused = "retired" if task.retired else "draft"
        elif task.failure_mode and check_for_free(task, judged=judged).unsound:
            unused = "unsound"
        return cls(
            task.slug,
            task.title,
            task.failure_mode or "",
            hash,
            unused,
            aliases,
        )


@dataclass(frozen=True)
class Showing:
    """How one agent did in one run."""

    run: str
    started: datetime
    agent: str
    build: str
    """Changes when the agent does."""
    passed: Mapping[str, bool]
    """By a task's content hash, so that no rename matters and an older version proves nothing.

    One failed trial fails a task, and a pass needs every planned trial. Others are left out.
    """


def showings(name: str, run: Run) -> list[Showing]:
    plan, counts = run.plan, run.tally(reruns=False)
    found = []
    for agent, build in plan.agents.items():
        passed: dict[str, bool] = {}
        for task in plan.tasks:
            count = counts[task.slug, agent]
            if count["fail"] or count["pass"] >= plan.trials:
                for hash in task.hashes:
                    passed[hash] = not count["fail"] and passed.get(hash, True)
        found.append(Showing(name, plan.started, agent, build, passed))
    return found


def standing(
    mode: FailureMode, tasks: Iterable[Cover], runs: Iterable[Showing], seen: Production
) -> Standing:
    """`tasks` are the mode's own."""
    if mode.retired:
        return Standing("decided", "It is retired, so reviews no longer raise it.")
    if mode.decision == "fine":
        reason = "You said that this is fine, so reviews no longer raise it."
        if list(tasks):
            reason += " Its tasks are retired, in every benchmark that is exported from now on."
        return Standing("decided", reason)
    tested, passes = _by_runs(mode, list(tasks), runs)
    if tested.stage == "back again":
        return tested
    return _back_in_production(seen, passes, tested.run) or tested


def _back_in_production(
    seen: Production, passes: Sequence[datetime], run: str | None
) -> Standing | None:
    """`passes` are when its tasks first and last passed. They stand in for a fix not recorded."""
    fix = seen.since_fix
    later = [
        each.conversation
        for each in seen.latest
        if not passes or (each.started and each.started > passes[-1])
    ]
    anew = "a newer fix is recorded" if fix else "a fix is recorded, a newer run passes"
    if fix and fix.since:
        risen, later = fix.returned, [each.conversation for each in seen.latest]
    elif not fix and passes and seen.read_until and seen.read_until >= passes[0].date():
        began = seen.rise and seen.rise.start
        risen = seen.rise if later and began and began >= passes[0].date() else None
    elif later and (fix or passes):
        after = f"it passed on {passes[-1]:%Y-%m-%d}" if passes else "its fix"
        reason = (
            f"It is marked in {listed(later)}, after {after}, and no rate is measured. "
            f"It clears when {anew}, or those findings are dismissed."
        )
        return Standing("back again", reason, run, later)
    else:
        return None
    if not risen:
        return None
    lately = f", most lately in {listed(later)}" if later else ""
    reason = (
        f"After {'its fix' if fix else 'it passed'}, its rate by {author_in_words(risen.by)} "
        f"rose {risen}{lately}. It clears when {anew}, or the rate falls again."
    )
    return Standing("back again", reason, None, later)


def _by_runs(
    mode: FailureMode, own: Sequence[Cover], runs: Iterable[Showing]
) -> tuple[Standing, list[datetime]]:
    """With the times of the first and the latest pass, while it is passing."""
    hashes = [task.hash for task in own if not task.unused]
    if not hashes:
        unsound = "unsound, " * any(task.unused == "unsound" for task in own)
        uncovered = (
            f"Its tasks are {unsound}drafts or retired." if own else "No task tests for it yet."
        )
        if mode.decision:
            return Standing("decided", f"You said to fix it. {uncovered}"), []
        return Standing("found", f"Nobody has decided whether to fix it. {uncovered}"), []

    its_tasks = f"its {counted(len(hashes), 'task')}"
    relevant = [replace(each, passed=of) for each in runs if (of := _results(each, own))]
    if not relevant:
        return Standing(
            "covered by tasks", f"No run has a result for {its_tasks} as now written."
        ), []
    first_pass, latest = _follow(hashes, relevant)
    if first_pass is None:
        reason = f"No agent has yet passed every trial of {its_tasks}."
        return Standing("covered by tasks", reason, max(relevant, key=lambda s: s.started).run), []
    if latest.failing:
        reason = (
            f"It passed in run {first_pass.run}, and {listed(latest.failing)} failed in run "
            f"{latest.run}. It clears when a newer run passes {its_tasks}."
        )
        return Standing("back again", reason, latest.run), []
    reason = f"{listed(latest.passing)} passed every trial of {its_tasks}."
    passes = [first_pass.started, latest.started or first_pass.started]
    return Standing("passing", reason, latest.run), passes


def _results(showing: Showing, tasks: Sequence[Cover]) -> dict[str, bool]:
    """By the hash that each task in use has now, whichever the run knew it by."""
    return {
        task.hash: showing.passed[known]
        for task in tasks
        for known in (*task.aliases, task.hash)
        if known in showing.passed and not task.unused
    }


@dataclass(frozen=True)
class _Latest:
    run: str
    passing: list[str]
    failing: list[str]
    started: datetime | None = None


def _follow(hashes: Sequence[str], runs: Iterable[Showing]) -> tuple[Showing | None, _Latest]:
    """The first time that one agent had passed every task, and the last word since.

    Failing counts against a pass if that agent had passed, or if a new agent fails and none
    passes beside it. An unchanged agent that always failed, such as a baseline, says nothing new.
    """
    by_run: dict[tuple[datetime, str], list[Showing]] = defaultdict(list)
    for each in runs:
        by_run[each.started, each.run].append(each)
    # Runs of a few tasks each add up, while the agent stays the same.
    results: dict[tuple[str, str], dict[str, bool]] = defaultdict(dict)
    have_passed: set[str] = set()
    first, latest = None, _Latest("", [], [])
    for (started, run), agents in sorted(by_run.items()):
        passing, relapsed, newly_failing = [], [], []
        for each in agents:
            known = results[each.agent, each.build]
            failed_before = False in known.values()
            known |= {hash: each.passed[hash] for hash in hashes if hash in each.passed}
            if all(known.get(hash) for hash in hashes):
                passing.append(each.agent)
                first = first or each
            elif False in known.values() and each.agent in have_passed:
                relapsed.append(each.agent)
            elif False in known.values() and not failed_before:
                newly_failing.append(each.agent)
        failing = relapsed if passing else relapsed + newly_failing
        if passing or failing:
            latest = _Latest(run, passing, failing, started)
        have_passed.update(passing)
    return first, latest
