"""`mulligan tasks` commands that keep tasks true: mending gaps, editing, refreshing, retiring."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mulligan.cli.output import Json, result, say, table, worded
from mulligan.cli.surroundings import workspace
from mulligan.core.errors import BadOption, MulliganError
from mulligan.core.wording import counted

if TYPE_CHECKING:
    from mulligan.core.task import Task
    from mulligan.workspace.tasks.upkeep import Soundness

EXPORT_AGAIN = "Benchmark files do not have this yet. Export again: mulligan evals export FILE"


def print_check(soundness: "Soundness", task: "Task") -> None:
    from mulligan.cli.evals.soundness import print_soundness

    print_soundness(soundness, draft=task.draft)
    if task.draft and not task.criteria:
        say(
            "  It needs a criterion: mark a wrong call with `findings add`, give --like with a "
            "conversation that did it right, or --expected and a judge"
        )


def gaps(
    run: Annotated[
        Path | None, typer.Argument(metavar="[RUN_DIR]", help="Default: the latest run.")
    ] = None,
    as_json: Json = False,
) -> None:
    """List a run's unrecorded lookups, the most wanted first."""
    from mulligan.workspace.tasks.upkeep import AFTER_WRITE

    lookups = workspace().tasks.gaps(run)
    result(lookups)
    if not lookups:
        say("The run has no gaps: no lookup went unrecorded.")
        return
    table(
        ("wanted", "after a write", "lookup", "tasks"),
        ((each.wanted, each.after_write, each.summary, ", ".join(each.tasks)) for each in lookups),
    )
    if any(each.after_write for each in lookups):
        say(f"A lookup cannot be filled where {AFTER_WRITE}.")
    if any(each.after_write < each.wanted for each in lookups):
        option = f' --run "{run}"' if run else ""
        say(f"Fill from newer conversations: mulligan tasks fill{option}")
        say(f"Or by hand: mulligan tasks fill SLUG TOOL --arguments JSON --result JSON{option}")


def fill(
    slug: Annotated[str | None, typer.Argument(help="Default: every task with a gap.")] = None,
    tool: Annotated[str | None, typer.Argument(help="Default: each of the run's gaps.")] = None,
    arguments: Annotated[
        str | None, typer.Option(metavar="JSON|@FILE", help="Default: those of the tool's one gap.")
    ] = None,
    given: Annotated[
        str | None, typer.Option("--result", metavar="JSON|@FILE", help="The result, by hand.")
    ] = None,
    error: Annotated[bool, typer.Option("--error", help="That result is an error.")] = False,
    source: Annotated[
        str | None, typer.Option("--from", metavar="CONVERSATION", help="Take it from this one.")
    ] = None,
    run: Annotated[
        Path | None, typer.Option(metavar="RUN_DIR", help="Default: the latest run.")
    ] = None,
    as_json: Json = False,
) -> int:
    """Fill gaps in stored tasks, from newer conversations or by hand."""
    fillings = workspace().tasks.fill(
        slug,
        tool,
        arguments=None if arguments is None else _json(arguments, "arguments"),
        result=... if given is None else _json(given, "result"),
        error=error,
        source=source,
        run=run,
    )
    result(fillings)
    for each in fillings:
        if each.reason:
            say(f"NOT FILLED {each.task}: {each.summary}: {worded(each.reason)}", "yellow")
        else:
            origin = f"from {each.conversation}" if each.conversation else "by hand"
            say(f"FILLED {each.task}: {each.summary}, {origin}", "green")
    filled = sum(each.filled for each in fillings)
    say(f"Filled {filled} of {counted(len(fillings), 'gap')}.")
    if filled:
        say(EXPORT_AGAIN)
    return fillings.exit_code


def _json(text: str, option: str) -> Any:
    from mulligan.core.jsontext import loads
    from mulligan.files import read_json

    if text.startswith("@"):
        return read_json(Path(text[1:]))
    try:
        return loads(text)
    except ValueError as error:
        raise BadOption(
            f"this is not valid JSON: {error}.",
            where=option,
            advice="Put plain text in double quotes, or name a file as @FILE.",
        ) from None


def edit(
    slug: str,
    resume: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Go on with an edit that was kept.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Edit a task in your editor (VISUAL or EDITOR). It is validated on save, then checked."""

    def reopen(error: MulliganError) -> bool:
        if as_json or not (sys.stdin.isatty() and sys.stdout.isatty()):
            return False
        say(str(error), "red")
        try:
            return typer.confirm("Reopen the editor?", default=True)
        except typer.Abort:
            return False

    edited = workspace().tasks.edit(slug, resume=resume, reopen=reopen, quiet=as_json)
    result(edited)
    print_check(edited.soundness, edited.task)
    if edited.changed:
        say(f"Saved. {EXPORT_AGAIN}")
    else:
        say('Nothing changed. An editor with a window must be told to wait, as in "code --wait".')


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
    refreshed = workspace().tasks.refresh(*slugs or (), rename=rename or (), dry_run=dry_run)
    result(refreshed)
    for each in refreshed:
        lines = [f"renamed {rename}" for rename in each.renamed]
        cleared = "no longer stale" if each.before.stale else ""
        lines += filter(None, [each.stale or cleared, each.note])
        label = "STALE" if each.stale else "CURRENT" if each.compared else "UNKNOWN"
        if lines:
            say(f"{label} {each.slug}", "green" if label == "CURRENT" else "yellow")
            say("\n".join(f"  {line}" for line in lines))
    stale = sum(bool(each.stale) for each in refreshed)
    compared = sum(bool(each.compared) for each in refreshed)
    say(f"Compared {compared:,} of {counted(len(refreshed), 'task')}; {stale:,} stale.")
    if stale:
        say("Mend a stale task with --rename OLD=NEW or `tasks edit`, or use `tasks retire`.")
    if any(each.changed for each in refreshed):
        say("Nothing was stored: this was a dry run." if dry_run else EXPORT_AGAIN)


def retire(
    slug: str,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. It stays with the task.")] = "",
    undo: Annotated[bool, typer.Option("--undo", help="Put the task back in use.")] = False,
    as_json: Json = False,
) -> None:
    """Take a task out of use. It no longer runs, and the gate does not miss it."""
    done = workspace().tasks.retire(slug, reason=reason, undo=undo)
    result(done)
    say(f"Retired {slug}: {done.retired}" if done.retired else f"{slug} is in use.")
    if done.changed:
        say(EXPORT_AGAIN)
