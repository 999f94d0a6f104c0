"""`mulligan import` and `mulligan workspace copy`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mulligan.cli.options import Workers
from mulligan.cli.output import Json, following, progress, result, say, warn, worded
from mulligan.cli.surroundings import workspace
from mulligan.core.wording import counted, listed

if TYPE_CHECKING:
    from mulligan.workspace.logs import Imported

app = typer.Typer(name="workspace", help="Move the store between SQLite and PostgreSQL.")

_MOST_SHOWN = 10


def import_logs(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help='Files, folders, "-" for stdin, or "langfuse".'),
    ],
    tools: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Tool definitions, for logs without them.")
    ] = None,
    reader: Annotated[
        list[str] | None, typer.Option(metavar="MODULE:NAME", help="A reader of your own.")
    ] = None,
    redact: Annotated[
        bool, typer.Option("--redact", help="Replace emails, phones, cards and keys first.")
    ] = False,
    since: Annotated[
        str | None, typer.Option(help='For langfuse: "last", a date, or a span such as 7d.')
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Report, and store nothing.")] = False,
    workers: Workers = None,
    as_json: Json = False,
) -> int:
    """Read logs into the workspace. Importing again adds only what is new."""
    with following() as followed:
        imported = workspace().import_logs(
            paths,
            tools=tools,
            reader=reader or (),
            redact=redact,
            since=since,
            dry_run=dry_run,
            workers=workers,
            progress=followed,
        )
    result(imported)
    _print(imported)
    return imported.exit_code


def _print(report: "Imported") -> None:
    from mulligan.core.progress import Note

    if report.formats:
        read = (f"{name} ({counted(count, 'record')})" for name, count in report.formats.items())
        say(f"Read {listed(read)}.")
    counts = [
        f"{'Would add' if report.dry_run else 'Added'} {counted(report.added, 'conversation')}"
    ]
    counts += [f"{report.extended:,} extended"] * bool(report.extended)
    counts += [f"{report.duplicates:,} already there"] * bool(report.duplicates)
    counts += [f"{counted(report.rejected_count, 'record')} rejected"] * bool(report.rejected)
    say(f"{'; '.join(counts)}.")
    if report.changed:
        say(f"Fit to replay: {report.replayable:,} of {report.changed:,}.")
    for missing in report.missing:
        say(worded(missing.note(f"  Missing in {missing.conversations:,}: {missing.lack}.")))
    for rejected in report.rejected[:_MOST_SHOWN]:
        say(worded(Note(text=f"rejected: {rejected}", code=rejected.code)), "red")
    if report.rejected_count > _MOST_SHOWN:
        say(f"… and {report.rejected_count - _MOST_SHOWN:,} more; --json lists them.", "red")
    for warning in report.notes[:_MOST_SHOWN]:
        warn(warning)


@app.command()
def copy(
    target: Annotated[
        str,
        typer.Argument(metavar="TARGET", help="An empty database's URL, or a workspace's folder."),
    ],
    as_json: Json = False,
) -> None:
    """Copy this workspace's store: all of it, or nothing. Runs and the cache stay here."""
    with progress(lambda: "Copying"):
        copied = workspace().copy(target)
    result(copied)
    rows = copied.rows
    main = (counted(rows[f"{noun}s"], noun) for noun in ("conversation", "finding", "task"))
    say(f"Copied {listed(main)} to {copied.target}: {counted(sum(rows.values()), 'row')} in all.")
    if folder := copied.folder:
        say(f"To use the copy, unset MULLIGAN_DATABASE_URL and set MULLIGAN_HOME to {folder}")
    else:
        say("To use the copy, set MULLIGAN_DATABASE_URL to its URL.")
