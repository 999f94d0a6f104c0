"""`mulligan evals export` and `mulligan tasks import`."""

from typing import Annotated

import typer

from mulligan.cli.options import Anonymise, BenchmarkFile, OnlySplit
from mulligan.cli.output import Json, result, say, warn
from mulligan.cli.surroundings import workspace
from mulligan.core.wording import counted, listed


def export(
    file: BenchmarkFile,
    split: OnlySplit = None,
    drafts: Annotated[bool, typer.Option("--drafts", help="Include drafts, to edit.")] = False,
    anonymise: Anonymise = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Discard tasks and edits that only the file has.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Write the workspace's tasks to a benchmark file, which runs with nothing else."""
    done = workspace().tasks.export(
        file, split=split, drafts=drafts, anonymise=anonymise, replace=replace
    )
    result(done)
    say(f"Wrote {counted(done.tasks, 'task')} to {file}.")
    if done.drafts_left_out:
        say(f"Left out as drafts: {listed(done.drafts_left_out)}. --drafts includes them.")
    if done.copy_kept:
        warn(f"the file may have held edits of its own, so a copy is in {done.copy_kept}")
    if done.unsound:
        warn(f"unsound: {listed(done.unsound)}. See why with: mulligan evals check {file}")


def import_tasks(
    file: BenchmarkFile,
    replace: Annotated[
        bool, typer.Option("--replace", help="Discard edits that only the workspace has.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Bring an edited benchmark back: all of it, or nothing. Other stored tasks stay."""
    done = workspace().tasks.import_file(file, replace=replace)
    result(done)
    added, changed = len(done.added), len(done.changed)
    for how, slugs in (("added", done.added), ("changed", done.changed)):
        for slug in slugs:
            say(f"{how} {slug}")
    say(f"{added:,} added, {changed:,} changed, {len(done.unchanged):,} unchanged.")
    if done.kept:
        warn(f"kept as edited, since the file's is older: {listed(done.kept)}. --replace takes it.")
    if done.copy_kept:
        warn(f"the replaced tasks may have held other edits, so a copy is in {done.copy_kept}")
    if done.unsound:
        warn(f"unsound: {listed(done.unsound)}. See why with: mulligan evals check {file}")
