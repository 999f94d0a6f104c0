"""Carrying on with a run, but never one that would mix two benchmarks or two agents."""

from collections.abc import Iterator

from mulligan.core.errors import MulliganError
from mulligan.core.run import Plan, Run
from mulligan.core.wording import listed
from mulligan.evals.run.folder import RunFolder


def earlier_run(folder: RunFolder, plan: Plan, *, resume: bool, keep_trials: bool) -> Run:
    """What `folder` already holds of `plan`. `keep_trials`: the user named no number of trials."""
    if not folder.holds_run:
        if (folder.path / "tasks.json").exists() and not resume:
            raise MulliganError(
                "a run would overwrite the tasks.json in this folder.",
                where=str(folder.path),
                advice="Give another folder with --out.",
            )
        return Run(plan, [])
    if not resume:
        raise MulliganError(
            "this folder already holds a run.",
            where=str(folder.path),
            advice="Carry on with --resume, or give another folder with --out.",
        )
    earlier = folder.load()
    trials = earlier.plan.trials if keep_trials else plan.trials
    changes = list(_changes(earlier.plan, plan))
    has_reruns = any(trial.rerun for trial in earlier.trials)
    if trials < earlier.plan.trials or (trials > earlier.plan.trials and has_reruns):
        changes.append(f"it planned {earlier.plan.trials} trials a task")
    if changes:
        raise MulliganError(
            f"this run cannot be resumed: {'; '.join(changes)}.",
            where=str(folder.path),
            advice="Start a new run, without --resume.",
        )
    return Run(earlier.plan.model_copy(update={"trials": trials}), earlier.trials)


def _changes(was: Plan, now: Plan) -> Iterator[str]:
    before, after = ({(task.slug, task.hash) for task in plan.tasks} for plan in (was, now))
    if tasks := sorted({slug for slug, _ in before ^ after}):
        yield f"the benchmark has changed ({listed(tasks[:5])})"
    if agents := sorted({name for name, _ in was.agents.items() ^ now.agents.items()}):
        yield f"the agent or its instructions have changed ({listed(agents)})"
    for name in ("judge", "person", "live", "fail_masked", "max_steps", "max_seconds"):
        if getattr(was, name) != getattr(now, name):
            yield f"its {name.replace('_', ' ')} was {getattr(was, name) or 'not set'}"
