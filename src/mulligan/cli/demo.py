"""`mulligan demo`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from mulligan.cli.output import Exit, Json, Output, result, say


def demo(
    folder: Annotated[
        Path, typer.Option("--dir", metavar="DIR", help="A new folder, or an earlier demo's.")
    ] = Path("mulligan-demo"),
    as_json: Json = False,
) -> int:
    """Watch the whole loop run on a synthetic shop: offline, in seconds."""
    from mulligan.cli import run
    from mulligan.demo.tour import Tour

    # The tour is told with --json too, when `sys.stdout` is already standard error.
    with Output(sys.stdout, as_json=False).installed():
        report = Tour(run, say).give(folder.expanduser())
    result(report)
    return Exit.FINE if report.as_expected else Exit.FAILED
