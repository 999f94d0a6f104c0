"""`mulligan tasks` commands that keep tasks true: mending gaps, editing, refreshing, retiring."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from mulligan.cli.options import BenchmarkFile
from mulligan.cli.output import Json, result, say, warn
from mulligan.cli.tasks.gaps import EXPORT_AGAIN, fill, gaps
from mulligan.core.errors import MulliganError
from mulligan.core.wording import counted, listed


def edit(
    slug: str,
    resume: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Go on with an edit that was kept.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Edit a task in your editor (VISUAL or EDITOR). It is validated on save, then checked."""
    from mulligan.cli.evals.soundness import print_soundness
    from mulligan.evals.soundness.check import check_task
    from mulligan.tasks.edit.editor import edit_task
    from mulligan.workspace.transition import open_store

    def reopen(error: MulliganError) -> bool:
        if as_json or not (sys.stdin.isatty() and sys.stdout.isatty()):
            return False
        say(str(error), "red")
        try:
            return typer.confirm("Reopen the editor?", default=True)
        except typer.Abort:
            return False

    with open_store() as store:
        before = store.tasks.get(slug)
        task = edit_task(store, before, reopen=reopen, resume=resume, quiet=as_json)
    soundness = check_task(task)
    result(
        {"slug": task.slug, "changed": task is not before, "hash": task.content_hash()}
        | soundness.model_dump(include={"sound", "problems", "warnings"})
    )
    print_soundness(soundness, draft=task.draft)
    if task is before:
        say('Nothing changed. An editor with a window must be told to wait, as in "code --wait".')
    else:
        say(f"Saved. {EXPORT_AGAIN}")


def import_tasks(file: BenchmarkFile, as_json: Json = False) -> None:
    """Bring an edited benchmark back: all of it, or nothing. Other stored tasks stay."""
    from mulligan.evals.soundness.check import check_task
    from mulligan.tasks.edit.editor import import_benchmark
    from mulligan.workspace.transition import open_store

    with open_store(create=file.exists()) as store:
        imported = import_benchmark(store, file)
    slugs = {how: [task.slug for task in tasks] for how, tasks in vars(imported).items()}
    new = [task for task in imported.added + imported.changed if not (task.draft or task.retired)]
    unsound = [each.task for each in map(check_task, new) if not (each.sound or each.undecided)]
    result(slugs | {"unsound": unsound})
    for how in ("added", "changed"):
        for slug in slugs[how]:
            say(f"{how} {slug}")
    say(", ".join(f"{len(names):,} {how}" for how, names in slugs.items()) + ".")
    if unsound:
        warn(f"unsound: {listed(unsound)}. See why with: mulligan evals check {file}")


def refresh(
    slugs: Annotated[list[str] | None, typer.Argument(metavar="[SLUG]...")] = None,
    rename: Annotated[
        list[str] | None,
        typer.Option(metavar="OLD=NEW", help="A tool, an argument or TOOL.ARGUMENT. Repeatable."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Store nothing.")] = False,
    as_json: Json = False,
) -> None:
    """Compare tasks with newer conversations: carry over renames, and mark what is stale."""
    from mulligan.tasks.upkeep import refresh as refreshing
    from mulligan.workspace.transition import open_store

    with open_store() as store:
        named = [store.tasks.get(slug) for slug in dict.fromkeys(slugs or ())]
        tasks = named or [task for task in store.tasks if not task.retired]
        refreshed = refreshing.refresh(store, tasks, rename or ())
        changed = [each for each in refreshed if each.task != each.before]
        if not dry_run:
            store.tasks.replace([(each.before, each.task) for each in changed])
    result(
        [
            {"slug": each.task.slug, "changed": each.task != each.before}
            | {"renamed": [str(rename) for rename in each.renames]}
            | {"stale": each.task.stale or None, "compared": each.compared}
            | {"note": each.note or None}
            for each in refreshed
        ]
    )
    for each in refreshed:
        lines = [f"renamed {rename}" for rename in each.renames]
        cleared = "no longer stale" if each.before.stale else ""
        lines += filter(None, [each.task.stale or cleared, each.note])
        label = "STALE" if each.task.stale else "CURRENT" if each.compared else "UNKNOWN"
        if lines:
            say(f"{label} {each.task.slug}", "green" if label == "CURRENT" else "yellow")
            say("\n".join(f"  {line}" for line in lines))
    stale = sum(bool(each.task.stale) for each in refreshed)
    compared = sum(bool(each.compared) for each in refreshed)
    say(f"Compared {compared:,} of {counted(len(refreshed), 'task')}; {stale:,} stale.")
    if stale:
        say("Mend a stale task with --rename OLD=NEW or `tasks edit`, or use `tasks retire`.")
    if changed:
        say("Nothing was stored: this was a dry run." if dry_run else EXPORT_AGAIN)


def retire(
    slug: str,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. It stays with the task.")] = "",
    undo: Annotated[bool, typer.Option("--undo", help="Put the task back in use.")] = False,
    as_json: Json = False,
) -> None:
    """Take a task out of use. It no longer runs, and the gate does not miss it."""
    from mulligan.core.jsontext import well_formed
    from mulligan.workspace.transition import open_store

    if not (undo or reason.strip()):
        raise MulliganError("say why the task is retired, with --reason TEXT.")
    retired = "" if undo else well_formed(reason.strip())
    with open_store() as store:
        task = store.tasks.get(slug)
        store.tasks.replace([(task, task.model_copy(update={"retired": retired}))])
    result({"slug": slug, "retired": retired or None})
    say(f"Retired {slug}: {retired}" if retired else f"{slug} is in use.")
    if retired != task.retired:
        say(EXPORT_AGAIN)


COMMANDS: dict[str, Callable[..., None]] = {
    "gaps": gaps,
    "fill": fill,
    "edit": edit,
    "import": import_tasks,
    "refresh": refresh,
    "retire": retire,
}
