"""Where a failure mode stands: found, decided, covered by tasks, passing, or back again."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from mulligan.core.findings import FailureMode
from mulligan.core.run import Run
from mulligan.core.task import Task
from mulligan.core.trial import Status
from mulligan.core.wording import counted, listed
from mulligan.evals.soundness.check import check_for_free

Stage = Literal["found", "decided", "covered by tasks", "passing", "back again"]


@dataclass(frozen=True)
class Standing:
    stage: Stage
    reason: str
    run: str | None = None
    """The run that shows it."""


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
    plan = run.plan
    counts: dict[tuple[str, str], Counter[Status]] = defaultdict(Counter)
    for trial in run.trials:
        if not trial.rerun:
            counts[trial.agent, trial.task][trial.status] += 1
    found = []
    for agent, build in plan.agents.items():
        passed: dict[str, bool] = {}
        for task in plan.tasks:
            count = counts[agent, task.slug]
            if count["fail"] or count["pass"] >= plan.trials:
                for hash in task.hashes:
                    passed[hash] = not count["fail"] and passed.get(hash, True)
        found.append(Showing(name, plan.started, agent, build, passed))
    return found


def standing(
    mode: FailureMode, tasks: Iterable[Cover], runs: Iterable[Showing], last_marked: datetime | None
) -> Standing:
    """`tasks` are the mode's own; `last_marked` is when its latest conversation started."""
    if mode.retired:
        return Standing("decided", "It is retired, so reviews no longer raise it.")
    if mode.decision == "fine":
        return Standing("decided", "You said that this is fine, so reviews no longer raise it.")
    own = list(tasks)
    hashes = [task.hash for task in own if not task.unused]
    if not hashes:
        unsound = "unsound, " * any(task.unused == "unsound" for task in own)
        uncovered = (
            f"Its tasks are {unsound}drafts or retired." if own else "No task tests for it yet."
        )
        if mode.decision:
            return Standing("decided", f"You said to fix it. {uncovered}")
        return Standing("found", f"Nobody has decided whether to fix it. {uncovered}")

    its_tasks = f"its {counted(len(hashes), 'task')}"
    relevant = [replace(each, passed=of) for each in runs if (of := _results(each, own))]
    if not relevant:
        return Standing("covered by tasks", f"No run has a result for {its_tasks} as now written.")
    first_pass, latest = _follow(hashes, relevant)
    if first_pass is None:
        reason = f"No agent has yet passed every trial of {its_tasks}."
        return Standing("covered by tasks", reason, max(relevant, key=lambda s: s.started).run)
    if latest.failing:
        reason = f"It passed in run {first_pass.run}, and {listed(latest.failing)} failed later."
        return Standing("back again", reason, latest.run)
    if last_marked and last_marked > first_pass.started:
        reason = (
            f"It passed on {first_pass.started:%Y-%m-%d}, but a conversation that started later, "
            f"on {last_marked:%Y-%m-%d}, is marked with it."
        )
        return Standing("back again", reason, first_pass.run)
    return Standing(
        "passing", f"{listed(latest.passing)} passed every trial of {its_tasks}.", latest.run
    )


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
    for (_, run), agents in sorted(by_run.items()):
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
            latest = _Latest(run, passing, failing)
        have_passed.update(passing)
    return first, latest
