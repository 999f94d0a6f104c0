"""`mulligan import`."""

from pathlib import Path
from typing import Annotated

import typer

from mulligan.cli.output import Exit, Json, result, say
from mulligan.core.wording import counted


def import_logs(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Log files.")],
    tools: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Tool definitions, for logs without them.")
    ] = None,
    as_json: Json = False,
) -> int:
    """Read logs into the workspace. Importing again adds nothing."""
    from mulligan.ingest.definitions import read_definitions
    from mulligan.ingest.importing import import_conversations
    from mulligan.ingest.reading import read_all
    from mulligan.store import open_store

    definitions = read_definitions(tools) if tools else []
    with open_store(create=True) as store:
        report = import_conversations(store, read_all(paths), definitions)
    result(report)
    say(f"Added {counted(report.added, 'conversation')}; {report.duplicates} already there.")
    for rejected in report.rejected:
        say(f"rejected: {rejected}", "red")
    return Exit.FAILED if report.rejected else Exit.FINE
