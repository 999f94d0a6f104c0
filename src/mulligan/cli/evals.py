"""`mulligan evals`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from mulligan.cli.output import Exit, Json, result, say, warn
from mulligan.cli.tasks import Split
from mulligan.core.errors import MulliganError
from mulligan.core.wording import counted, listed

app = typer.Typer(name="evals", help="Export, check and run benchmarks.")

BenchmarkFile = Annotated[Path, typer.Argument(metavar="FILE", help="A benchmark file.")]
OnlyTasks = Annotated[
    list[str] | None, typer.Option("--task", metavar="SLUG", help="Only this task. Repeatable.")
]
OnlySplit = Annotated[Split | None, typer.Option("--split", help="Only this split.")]


@app.command()
def export(
    file: BenchmarkFile,
    split: OnlySplit = None,
    drafts: Annotated[bool, typer.Option("--drafts", help="Include drafts, to edit.")] = False,
    as_json: Json = False,
) -> None:
    """Write the workspace's tasks to a benchmark file, which runs with nothing else."""
    from mulligan.evals.benchmark import save_benchmark
    from mulligan.evals.soundness import check_task
    from mulligan.store import open_store

    with open_store() as store:
        chosen = [task for task in store.tasks if split in (None, task.split)]
    tasks = [task for task in chosen if drafts or not task.draft]
    left_out = [task.slug for task in chosen if task.draft and not drafts]
    if not tasks:
        raise MulliganError(
            "there are no tasks to export"
            + (f", only drafts: {listed(left_out)}." if left_out else "."),
            advice="See them with `mulligan tasks list`; make one with `mulligan tasks make`.",
        )
    save_benchmark(file, tasks)
    unsound = [task.slug for task in tasks if not task.draft and not check_task(task).sound]
    result({"file": file, "tasks": len(tasks), "drafts_left_out": left_out, "unsound": unsound})
    say(f"Wrote {counted(len(tasks), 'task')} to {file}.")
    if left_out:
        say(f"Left out as drafts: {listed(left_out)}. --drafts includes them.")
    if unsound:
        warn(f"unsound: {listed(unsound)}. See why with: mulligan evals check {file}")


@app.command()
def check(file: BenchmarkFile, task: OnlyTasks = None, as_json: Json = False) -> int:
    """Check that each task grades its references as expected, and fails an idle agent."""
    from mulligan.cli.soundness import print_soundness
    from mulligan.evals.benchmark import load_benchmark, select
    from mulligan.evals.soundness import check_task

    checked = [check_task(each) for each in select(load_benchmark(file), task or ())]
    result({"tasks": checked})
    for soundness in checked:
        print_soundness(soundness)
    sound = sum(soundness.sound for soundness in checked)
    say(f"\n{sound} of {counted(len(checked), 'task')} sound.")
    return Exit.FINE if sound == len(checked) else Exit.FAILED


@app.command()
def run(
    file: BenchmarkFile,
    agent: Annotated[list[str], typer.Option(help="module:function or recorded:FILE#ID.")],
    task: OnlyTasks = None,
    split: OnlySplit = None,
    trials: Annotated[int, typer.Option(min=1, help="Trials for each task and agent.")] = 1,
    concurrency: Annotated[int, typer.Option(min=1, help="Trials at once.")] = 4,
    max_steps: Annotated[int | None, typer.Option(min=1, help="Steps in a trial.")] = None,
    timeout: Annotated[float | None, typer.Option(min=0.001, help="Seconds a trial.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The run's folder.")] = None,
    as_json: Json = False,
) -> int:
    """Run agents on a benchmark."""
    import asyncio

    from mulligan.cli.trials import print_trial
    from mulligan.evals.benchmark import load_benchmark, select
    from mulligan.evals.run_folder import RunFolder
    from mulligan.evals.runner import run_trials
    from mulligan.settings import Limits, load_settings

    tasks = select(load_benchmark(file), task or (), split)
    usual = load_settings().limits
    limits = Limits(steps=max_steps or usual.steps, seconds=timeout or usual.seconds)
    folder = RunFolder(out)
    done = asyncio.run(
        run_trials(
            tasks,
            agent,
            trials=trials,
            concurrency=concurrency,
            limits=limits,
            folder=folder,
            on_trial=print_trial,
        )
    )
    counts = Counter(trial.status for trial in done)
    summary = {
        "attempted": len(done),
        "passed": counts["pass"],
        "failed": counts["fail"],
        "errored": counts["error"],
    }
    result({"trials": [trial.row() for trial in done], "summary": summary, "run": folder.path})
    say(
        f"\n{counts['pass']} passed, {counts['fail']} failed, {counts['error']} errored. "
        f"Saved in {folder.path}"
    )
    return Exit.FAILED if counts["fail"] else Exit.INCOMPLETE if counts["error"] else Exit.FINE
