"""`mulligan evals`."""

from typing import Annotated

import typer

from mulligan.cli.evals import gate, report, runs, summary, training
from mulligan.cli.options import Anonymise, BenchmarkFile, Budget, Judge, OnlySplit, OnlyTasks
from mulligan.cli.output import Exit, Json, result, say, warn
from mulligan.core.wording import counted, listed

app = typer.Typer(name="evals", help="Export, check and run benchmarks.")


@app.command()
def export(
    file: BenchmarkFile,
    split: OnlySplit = None,
    drafts: Annotated[bool, typer.Option("--drafts", help="Include drafts, to edit.")] = False,
    anonymise: Anonymise = False,
    as_json: Json = False,
) -> None:
    """Write the workspace's tasks to a benchmark file, which runs with nothing else."""
    from mulligan.evals.benchmark.file import save_benchmark
    from mulligan.evals.soundness.check import check_task
    from mulligan.tasks.export import for_export
    from mulligan.workspace.transition import open_store

    with open_store() as store:
        tasks, left_out = for_export(store, split, drafts=drafts, anonymise=anonymise)
    save_benchmark(file, tasks)
    checked = [check_task(task) for task in tasks if not (task.draft or task.retired)]
    unsound = [each.task for each in checked if not (each.sound or each.undecided)]
    result({"file": file, "tasks": len(tasks), "drafts_left_out": left_out, "unsound": unsound})
    say(f"Wrote {counted(len(tasks), 'task')} to {file}.")
    if left_out:
        say(f"Left out as drafts: {listed(left_out)}. --drafts includes them.")
    if unsound:
        warn(f"unsound: {listed(unsound)}. See why with: mulligan evals check {file}")


@app.command()
def check(
    file: BenchmarkFile,
    task: OnlyTasks = None,
    judge: Judge = None,
    budget: Budget = None,
    as_json: Json = False,
) -> int:
    """Check that each task grades its references as expected, and fails an idle agent."""
    import asyncio

    from mulligan.cli.evals.soundness import print_soundness
    from mulligan.evals.benchmark.file import load_benchmark, select
    from mulligan.evals.soundness.checkup import check_tasks
    from mulligan.settings import load_settings

    tasks, settings = load_benchmark(file), load_settings()
    tasks = select(tasks, task) if task else tasks
    checked, usage = asyncio.run(check_tasks(tasks, settings, judge, budget))
    result({"tasks": checked, "usage": usage})
    for soundness in checked:
        print_soundness(soundness)
    sound = sum(soundness.sound for soundness in checked)
    cost = f" Judge: {counted(usage.calls, 'call')}, {usage.describe_cost()}." * bool(usage.calls)
    say(f"\n{sound} of {counted(len(checked), 'task')} sound.{cost}")
    if any(not (soundness.sound or soundness.undecided) for soundness in checked):
        return Exit.FAILED
    return Exit.FINE if sound == len(checked) else Exit.INCOMPLETE


for command in (
    runs.run,
    runs.show,
    runs.regrade,
    training.training,
    summary.summary,
    gate.compare,
    gate.accept,
    report.report,
):
    app.command()(command)
