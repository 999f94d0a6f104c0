"""`mulligan evals run`, `regrade` and `show`."""

from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mulligan.cli.evals.gate import (
    JunitFile,
    MarkdownFile,
    MaxExcessTurns,
    print_comparison,
    print_excess_turns,
    write_reports,
)
from mulligan.cli.options import (
    Agents,
    BenchmarkFile,
    Budget,
    Cluster,
    Judge,
    OnlySplit,
    OnlyTasks,
    Out,
    Person,
    Resume,
    Trials,
    TrialsAtOnce,
)
from mulligan.cli.output import Exit, Json, following, result, say, warn
from mulligan.cli.surroundings import workspace
from mulligan.core.errors import MulliganError, suggest

if TYPE_CHECKING:
    from mulligan.core.progress import Progress
    from mulligan.evals.run.job import RunResult

RunPath = Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder.")]


def run(
    file: BenchmarkFile,
    agent: Agents,
    task: OnlyTasks = None,
    split: OnlySplit = None,
    trials: Trials = None,
    concurrency: TrialsAtOnce = 4,
    cluster: Cluster = None,
    judge: Judge = None,
    person: Person = None,
    instructions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A system prompt in place of the tasks'.")
    ] = None,
    baseline: Annotated[
        Path | None, typer.Option(metavar="BASE", help="Fail only on what got worse than this.")
    ] = None,
    max_excess_turns: MaxExcessTurns = None,
    live: Annotated[
        list[str] | None,
        typer.Option(metavar="TOOL[=MODULE:FUNCTION]", help="Run a harmless lookup for real."),
    ] = None,
    fail_masked: Annotated[
        bool, typer.Option("--fail-masked", help="On a variant, a masked pass is a fail.")
    ] = False,
    budget: Budget = None,
    max_steps: Annotated[int | None, typer.Option(min=1, help="Steps in a trial.")] = None,
    timeout: Annotated[float | None, typer.Option(min=0.001, help="Seconds a trial.")] = None,
    out: Out = None,
    resume: Resume = False,
    junit: JunitFile = None,
    markdown: MarkdownFile = None,
    as_json: Json = False,
) -> int:
    """Run agents on a benchmark."""
    from mulligan.core.run import Run
    from mulligan.evals.run.job import RunRequest, run_job
    from mulligan.files import read_text
    from mulligan.settings import load_settings

    settings = load_settings()
    limits = {
        "steps": max_steps or settings.limits.steps,
        "seconds": timeout or settings.limits.seconds,
    }
    settings = settings.model_copy(update={"limits": settings.limits.model_copy(update=limits)})
    request = RunRequest(
        file,
        agent,
        tasks=task or (),
        split=split,
        trials=trials,
        concurrency=concurrency,
        judge=judge,
        person=person,
        instructions=read_text(instructions) if instructions else None,
        live=live or (),
        fail_masked=fail_masked,
        budget=budget,
        baseline=baseline,
        out=out,
        resume=resume,
        max_excess_turns=max_excess_turns,
        cluster=cluster,
    )
    ended = watch(lambda state: run_job(request, settings, state))
    write_reports(Run(ended.plan, ended.trials), ended.comparison, junit=junit, markdown=markdown)
    return _conclude(ended, f"--resume --out {ended.folder}")


def regrade(
    folder: RunPath,
    benchmark: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Take the criteria from here. Default: the run's own."),
    ] = None,
    judge: Judge = None,
    budget: Budget = None,
    out: Out = None,
    as_json: Json = False,
) -> int:
    """Grade a run's saved trials again, into a new folder, without running the agent."""
    from mulligan.evals.run.folder import RunFolder
    from mulligan.evals.run.regrade import regrade as regrade_run
    from mulligan.settings import load_settings

    folders = RunFolder(folder), RunFolder(out) if out else RunFolder.fresh(workspace().path)
    ended = watch(
        lambda state: regrade_run(
            *folders, load_settings(), state, benchmark=benchmark, judge=judge, budget=budget
        )
    )
    return _conclude(ended, "a higher --budget. Verdicts so far are cached.")


def show(
    folder: RunPath,
    task: Annotated[str | None, typer.Option(metavar="SLUG")] = None,
    agent: Annotated[str | None, typer.Option()] = None,
    trial: Annotated[int | None, typer.Option(metavar="N")] = None,
    full: Annotated[
        bool, typer.Option("--full", help="Show instructions and whole results.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show one trial, step by step: of those that fit, the first that did not pass."""
    from mulligan.cli.evals.trials import print_whole_trial
    from mulligan.evals.run.folder import RunFolder

    fitting = RunFolder(folder).load().trials
    for name, wanted in (("task", task), ("agent", agent), ("trial", trial)):
        known = [str(getattr(each, name)) for each in fitting]
        fitting = [each for each in fitting if wanted in (None, getattr(each, name))]
        if not fitting:
            problem = f'there is no {name} "{wanted}".' if known else "no trial has finished."
            raise MulliganError(problem, where=str(folder), advice=suggest(str(wanted), known))
    chosen = min(fitting, key=lambda each: each.status == "pass")
    instructions = chosen.instructions
    if instructions is None:
        instructions = next(
            t for t in RunFolder(folder).tasks() if t.slug == chosen.task
        ).instructions
    result(chosen.row() | {"instructions": instructions, "steps": chosen.steps})
    print_whole_trial(chosen, instructions, full=full)
    if len(fitting) > 1:
        say(f"\nOne of {len(fitting)}. Choose another with --task, --agent and --trial.", "dim")


def watch(start: Callable[["Progress"], Coroutine[Any, Any, "RunResult"]]) -> "RunResult":
    import asyncio

    from mulligan.cli.evals.trials import print_trial

    with following(print_trial) as progress:
        return asyncio.run(start(progress))


def _conclude(ended: "RunResult", to_go_on: str) -> int:
    from mulligan.cli.evals.summary import print_summary

    comparison, excess_turns = ended.comparison, ended.excess_turns
    result(ended)
    say()
    print_summary(ended.summary)
    if comparison:
        say()
        print_comparison(comparison)
    else:
        for each in excess_turns:
            print_excess_turns(each)
    say(f"\nSee a trial with: mulligan evals show {ended.folder}")
    if ended.budget_spent:
        warn(f"the budget is spent. To go on, run again with {to_go_on}")
    return Exit(ended.exit_code)
