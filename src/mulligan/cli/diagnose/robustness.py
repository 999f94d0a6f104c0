"""`mulligan diagnose robustness`."""

from enum import StrEnum
from functools import partial
from typing import Annotated

import typer

from mulligan.cli.diagnose.diagnosis import Html, present, run_derived
from mulligan.cli.options import (
    Agents,
    BenchmarkFile,
    Budget,
    Judge,
    OnlySplit,
    OnlyTasks,
    Out,
    Person,
    Resume,
    Trials,
    TrialsAtOnce,
)
from mulligan.cli.output import Exit, Json, say
from mulligan.core.errors import MulliganError
from mulligan.core.wording import counted, listed


class Channel(StrEnum):
    NAMES = "names"
    DESCRIPTIONS = "descriptions"
    WORDING = "wording"
    RESULTS = "results"


def robustness(
    file: BenchmarkFile,
    agent: Agents,
    channel: Annotated[
        list[Channel] | None, typer.Option(help="What to vary. Repeatable. Default: all four.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same variants.")] = 0,
    task: OnlyTasks = None,
    split: OnlySplit = None,
    trials: Trials = None,
    concurrency: TrialsAtOnce = 4,
    judge: Judge = None,
    person: Person = None,
    budget: Budget = None,
    out: Out = None,
    resume: Resume = False,
    html: Html = None,
    as_json: Json = False,
) -> int:
    """What survives other tool names, descriptions and wording, and damaged results?"""
    from mulligan.core.run import Run
    from mulligan.diagnose.robustness.figures import rows_of
    from mulligan.diagnose.robustness.presentation import describe
    from mulligan.diagnose.robustness.variants import CHANNELS, derive
    from mulligan.evals.benchmark.file import load_benchmark, select
    from mulligan.evals.run.folder import RunFolder
    from mulligan.evals.run.job import RunRequest
    from mulligan.settings import load_settings

    settings = load_settings()
    chosen = select([t for t in load_benchmark(file) if not t.retired], task or (), split)
    channels = [each for each in CHANNELS if not channel or each in channel]
    variants = derive(chosen, channels, seed, scripted=not (person or settings.models.person))
    if not variants.made:
        reasons = listed(dict.fromkeys(each.reason for each in variants.skipped))
        advice = "Try another --channel, or other tasks."
        raise MulliganError(f"no variant can be made: {reasons}.", where=str(file), advice=advice)
    request = partial(
        RunRequest,
        agents=agent,
        trials=trials,
        concurrency=concurrency,
        judge=judge,
        person=person,
        budget=budget,
        out=out,
        resume=resume,
    )
    ended = run_derived("robustness", variants.tasks, request, settings)
    folder = RunFolder(ended.folder)
    rows = rows_of(Run(ended.plan, ended.trials), variants)
    errors, not_run = ended.summary.errored, ended.summary.not_run
    warnings = []
    if errors or not_run:
        warnings.append(
            f"{counted(errors, 'trial')} ended in an error and {not_run:,} did not run; they are "
            f"left out. To finish, run again with: --resume --out {folder.path}"
        )
    figures = {"rows": rows, "skipped": variants.skipped, "seed": seed}
    figures |= {"errors": errors, "not_run": not_run, "budget_spent": ended.budget_spent}
    present(describe(rows, variants.skipped, warnings), figures, html=html, folder=folder)
    if dropped := next((row for row in rows if row.dropped), None):
        where = f"{folder.path} --task {dropped.dropped[0]}"
        say(f"See a failed variant with: mulligan evals show {where}")
    return Exit.INCOMPLETE if errors or not_run else Exit.FINE
