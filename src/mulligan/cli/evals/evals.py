"""`mulligan evals`."""

import typer

from mulligan.cli.evals import gate, report, runs, summary, training
from mulligan.cli.options import BenchmarkFile, Budget, Judge, OnlyTasks
from mulligan.cli.output import Exit, Json, result, say
from mulligan.cli.tasks.export import export
from mulligan.core.wording import counted

app = typer.Typer(name="evals", help="Export, check and run benchmarks.")


app.command()(export)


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
