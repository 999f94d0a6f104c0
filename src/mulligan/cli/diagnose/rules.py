"""`mulligan diagnose rules`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mulligan.cli.diagnose.diagnosis import Html, present, run_derived
from mulligan.cli.options import (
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
from mulligan.cli.output import Exit, Json, result, table
from mulligan.core.errors import MulliganError

if TYPE_CHECKING:
    from mulligan.core.task import Task
    from mulligan.diagnose.rules.pool import PolicyItem

_GENERATED_TASKS = 40


def rules(
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help="A benchmark. Default: generated tasks and rules."),
    ] = None,
    agent: Annotated[
        list[str] | None,
        typer.Option(help="module:function, provider:model or a URL. Repeatable."),
    ] = None,
    pool: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The policy: JSON, Markdown or plain text.")
    ] = None,
    list_ids: Annotated[
        bool, typer.Option("--list", help="Only show the pool's rules with their ids.")
    ] = False,
    size: Annotated[
        list[int] | None,
        typer.Option(
            min=1, max=100_000, metavar="N", help="Other rules. Repeatable. Default: 10, 100, 1000."
        ),
    ] = None,
    count: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help=f"Tasks to generate. Default: {_GENERATED_TASKS}."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32, help="Picks and orders the rules.")] = 0,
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
    """Does it miss a rule that is buried among others? Finding, apart from applying."""
    from mulligan.core.run import Run
    from mulligan.diagnose.rules.curve import curve
    from mulligan.diagnose.rules.presentation import describe
    from mulligan.diagnose.rules.variants import SIZES, hide
    from mulligan.evals.benchmark.file import select
    from mulligan.evals.run.folder import RunFolder
    from mulligan.evals.run.job import RunRequest
    from mulligan.settings import load_settings

    if list_ids:
        _list(pool)
        return Exit.FINE
    if not agent:
        raise MulliganError("there is no agent to run.", advice="Name one with --agent.")
    settings = load_settings()
    tasks, policy = _tasks_and_rules(file, pool, count, seed)
    hiding = hide(select(tasks, task or (), split), policy, size or SIZES, seed)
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
    ended = run_derived("rules", hiding.tasks, request, settings)
    rows = curve(Run(ended.plan, ended.trials), hiding.tasks)
    figures: dict[str, object] = {
        "rows": rows,
        "left_out": hiding.left_out,
        "stripped": hiding.stripped,
        "budget_spent": ended.budget_spent,
    }
    present(describe(rows, hiding), figures, html=html, folder=RunFolder(ended.folder))
    return Exit.INCOMPLETE if any(row.errors or row.not_run for row in rows) else Exit.FINE


def _list(pool: Path | None) -> None:
    from mulligan.diagnose.rules.pool import read_pool

    if not pool:
        raise MulliganError("there is no pool to list.", advice="Name it with --pool FILE.")
    policy = read_pool(pool)
    result({"rows": policy})
    table(["Id", "Rule"], [[rule.id, " ".join(rule.shown.split())] for rule in policy])


def _tasks_and_rules(
    file: Path | None, pool: Path | None, count: int | None, seed: int
) -> tuple[list["Task"], list["PolicyItem"]]:
    from mulligan.diagnose.rules.pool import read_pool
    from mulligan.diagnose.rules.synthetic import MOST_TASKS, abstract_tasks
    from mulligan.evals.benchmark.file import load_benchmark

    if bool(file) != bool(pool):
        raise MulliganError(
            "a benchmark and --pool go together.",
            advice="Give both, or neither for generated tasks.",
        )
    if count and (file or count > MOST_TASKS):
        raise MulliganError(
            f"--count is for generated tasks, of which there can be {MOST_TASKS}.",
            advice="Leave it out." if file else "Ask for fewer.",
        )
    if file and pool:
        return load_benchmark(file), read_pool(pool)
    return abstract_tasks(count or _GENERATED_TASKS, seed)
