"""`mulligan diagnose rules`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mulligan.cli.diagnosis import Html, present
from mulligan.cli.options import Budget, Judge, OnlySplit, OnlyTasks, Out
from mulligan.cli.output import Exit, Json, result, table
from mulligan.core.errors import MulliganError

if TYPE_CHECKING:
    from mulligan.core.task import Task
    from mulligan.diagnose.rules.pool import Rule
    from mulligan.evals.job import Progress, RunResult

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
    trials: Annotated[
        int | None, typer.Option(min=1, help="Trials for each task, size and agent. Default: 1.")
    ] = None,
    concurrency: Annotated[int, typer.Option(min=1, help="Trials at once.")] = 4,
    judge: Judge = None,
    person: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Plays the person, in place of the script.")
    ] = None,
    budget: Budget = None,
    out: Out = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Finish the run in --out, or else the latest.")
    ] = False,
    html: Html = None,
    as_json: Json = False,
) -> int:
    """Does it miss a rule that is buried among others? Finding, apart from applying."""
    from mulligan.cli.runs import watch
    from mulligan.core.jsontext import digest
    from mulligan.core.run import Run
    from mulligan.diagnose.rules.curve import curve
    from mulligan.diagnose.rules.hiding import SIZES, hide
    from mulligan.diagnose.rules.report import diagnosis
    from mulligan.evals.benchmark import benchmark_text, select
    from mulligan.evals.job import Job, run_job
    from mulligan.evals.run_folder import RunFolder
    from mulligan.files import write_text
    from mulligan.settings import load_settings, workspace

    if list_ids:
        _list(pool)
        return Exit(0)
    if not agent:
        raise MulliganError("there is no agent to run.", advice="Name one with --agent.")
    settings = load_settings()
    tasks, policy = _tasks_and_rules(file, pool, count, seed)
    hiding = hide(select(tasks, task or (), split), policy, size or SIZES, seed)
    text = benchmark_text(hiding.tasks)
    benchmark = workspace() / "derived" / f"rules-{digest(text, size=4)}.json"
    write_text(benchmark, text)
    job = Job(
        benchmark,
        agent,
        trials=trials,
        concurrency=concurrency,
        judge=judge,
        person=person,
        budget=budget,
        out=out,
        resume=resume,
    )

    async def quietly(state: "Progress") -> "RunResult":
        state.on_trial = lambda trial: None
        return await run_job(job, settings, state)

    ended = watch(quietly)
    rows = curve(Run(ended.plan, ended.trials), hiding.tasks)
    figures: dict[str, object] = {
        "rows": rows,
        "left_out": hiding.left_out,
        "stripped": hiding.stripped,
    }
    figures |= {"budget_spent": ended.budget_spent}
    present(diagnosis(rows, hiding), figures, html=html, folder=RunFolder(ended.folder))
    return Exit(3 if any(row.errors or row.not_run for row in rows) else 0)


def _list(pool: Path | None) -> None:
    from mulligan.diagnose.rules.pool import read_pool

    if not pool:
        raise MulliganError("there is no pool to list.", advice="Name it with --pool FILE.")
    policy = read_pool(pool)
    result({"rows": policy})
    table(["Id", "Rule"], [[rule.id, " ".join(rule.shown.split())] for rule in policy])


def _tasks_and_rules(
    file: Path | None, pool: Path | None, count: int | None, seed: int
) -> tuple[list["Task"], list["Rule"]]:
    from mulligan.diagnose.rules.generating import MOST_TASKS, abstract_tasks
    from mulligan.diagnose.rules.pool import read_pool
    from mulligan.evals.benchmark import load_benchmark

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
