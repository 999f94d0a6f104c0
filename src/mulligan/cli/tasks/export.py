"""`mulligan evals export`."""

from typing import Annotated

import typer

from mulligan.cli.options import Anonymise, BenchmarkFile, OnlySplit
from mulligan.cli.output import Json, result, say, warn
from mulligan.core.wording import counted, listed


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
