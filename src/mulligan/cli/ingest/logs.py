"""`mulligan import`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mulligan.cli.options import Workers
from mulligan.cli.output import Exit, Json, progress, result, say, warn
from mulligan.core.errors import MulliganError
from mulligan.core.wording import counted, listed

if TYPE_CHECKING:
    from mulligan.ingest.report import ImportReport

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
    from mulligan.ingest.detection import own_reader, recognise
    from mulligan.ingest.importer import Importer
    from mulligan.ingest.messages.definitions import read_definitions
    from mulligan.settings import load_settings
    from mulligan.workers.selection import crew_for
    from mulligan.workspace.transition import open_store, rehearsal_store

    pulls = paths == ["langfuse"] and (since is not None or not Path("langfuse").exists())
    if since is not None and not pulls:
        raise MulliganError("--since goes with: mulligan import langfuse")
    definitions = read_definitions(tools) if tools else []
    own, settings = [own_reader(name) for name in reader or ()], load_settings()
    with rehearsal_store() if dry_run else open_store(create=True) as store:
        importer = Importer(store, settings, redact=redact, tools=definitions)
        report = importer.report
        with progress(lambda: f"{counted(report.added, 'conversation')} added"):
            if pulls:
                from mulligan.ingest.langfuse.pull import pull

                pull(importer, store, since=since, advance=not dry_run)
            else:
                # What a user's reader gives may be of a class that no other process can load.
                with crew_for(1 if own else workers) as crew:
                    importer.add(recognise(paths, own, report.formats), crew)
            importer.assemble()
    understood = bool(report.duplicates or report.changed)
    if not (understood or pulls or report.rejected):
        report.warn("No conversation was found: nothing holds a message or a tool call.")
    result(report.as_json() | {"dry_run": dry_run})
    _print(report, dry_run)
    if understood or pulls:
        return Exit.FAILED if report.rejected else Exit.FINE
    return Exit.FAILED if report.rejected and report.formats else Exit.UNUSABLE


def _print(report: "ImportReport", dry_run: bool) -> None:
    if report.formats:
        read = (f"{name} ({counted(count, 'record')})" for name, count in report.formats.items())
        say(f"Read {listed(read)}.")
    counts = [f"{'Would add' if dry_run else 'Added'} {counted(report.added, 'conversation')}"]
    counts += [f"{report.extended:,} extended"] * bool(report.extended)
    counts += [f"{report.duplicates:,} already there"] * bool(report.duplicates)
    counts += [f"{counted(report.rejected_count, 'record')} rejected"] * bool(report.rejected)
    say(f"{'; '.join(counts)}.")
    if report.changed:
        say(f"Fit to replay: {report.replayable:,} of {report.changed:,}.")
    for missing in report.missing:
        say(f"  Missing in {missing['conversations']:,}: {missing['lack']}. {missing['advice']}")
    for rejected in report.rejected[:_MOST_SHOWN]:
        say(f"rejected: {rejected}", "red")
    if report.rejected_count > _MOST_SHOWN:
        say(f"… and {report.rejected_count - _MOST_SHOWN:,} more; --json lists them.", "red")
    for warning in report.warnings[:_MOST_SHOWN]:
        warn(warning)
