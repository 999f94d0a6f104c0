"""`mulligan evals run`, `show`, `regrade`, `training` and `summary`."""

from pathlib import Path
from typing import Annotated

import typer

from mulligan.cli.evals.gate import JunitFile, MarkdownFile, MaxExcessTurns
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
from mulligan.cli.output import Json, following, result, say
from mulligan.cli.surroundings import workspace
from mulligan.core.wording import counted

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
    from mulligan.cli.evals.printing import print_run, print_trial
    from mulligan.files import read_text

    with following(print_trial) as progress:
        ended = workspace().evals.run(
            file,
            agent,
            tasks=task or (),
            split=split,
            trials=trials,
            concurrency=concurrency,
            cluster=cluster,
            judge=judge,
            person=person,
            instructions=read_text(instructions) if instructions else None,
            baseline=baseline,
            max_excess_turns=max_excess_turns,
            live=live or (),
            fail_masked=fail_masked,
            budget=budget,
            max_steps=max_steps,
            timeout=timeout,
            out=out,
            resume=resume,
            junit=junit,
            markdown=markdown,
            progress=progress,
        )
    result(ended)
    print_run(ended, to_go_on=f"--resume --out {ended.folder}")
    return ended.exit_code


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
    from mulligan.cli.evals.printing import print_run, print_trial

    with following(print_trial) as progress:
        ended = workspace().evals.regrade(
            folder, benchmark=benchmark, judge=judge, budget=budget, out=out, progress=progress
        )
    result(ended)
    print_run(ended, to_go_on="a higher --budget. Verdicts so far are cached.")
    return ended.exit_code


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
    from mulligan.cli.evals.printing import print_whole_trial

    shown = workspace().evals.show(folder, task=task, agent=agent, trial=trial)
    result(shown)
    print_whole_trial(shown, full=full)
    if shown.among > 1:
        say(f"\nOne of {shown.among}. Choose another with --task, --agent and --trial.", "dim")


def training(
    folders: Annotated[list[Path], typer.Argument(metavar="RUN_DIR...", help="Runs' folders.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The JSON Lines file to write.")],
    min_reward: Annotated[
        float, typer.Option(min=0, max=1, metavar="X", help="Leave out trials that scored less.")
    ] = 0,
    agent: Annotated[str | None, typer.Option(help="Only this agent's trials.")] = None,
    as_json: Json = False,
) -> None:
    """Write the train split's trials as chat JSON Lines, with their rewards."""
    written = workspace().evals.training(*folders, out=out, min_reward=min_reward, agent=agent)
    result(written)
    say(f"Wrote {counted(written.trials, 'trial')} to {out}. {written.omissions}".strip())
    if written.unrecorded or written.accepted:
        say(
            f"The results of {counted(written.unrecorded, 'unrecorded lookup')} and "
            f"{counted(written.accepted, 'accepted write')} are the replay's, not a real "
            "tool's. Each line counts its own."
        )


def summary(
    path: Annotated[
        Path | None,
        typer.Argument(help="A run's folder, or logs. Without it, the imported conversations."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Pass rate, mean reward and pass^k of a run, or of conversations that have outcomes."""
    from mulligan.cli.evals.printing import print_summary

    figures = workspace().evals.summary(path)
    result(figures)
    print_summary(figures)


COMMANDS = (run, show, regrade, training, summary)
