"""`mulligan demo`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from mulligan.cli.output import Exit, Json, Output, result, say
from mulligan.core.errors import MulliganError


def demo(
    folder: Annotated[
        Path, typer.Option("--dir", metavar="DIR", help="A new folder, or an earlier demo's.")
    ] = Path("mulligan-demo"),
    then_serve: Annotated[
        bool, typer.Option("--serve", help="Add weeks of conversations, and open the web app.")
    ] = False,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, metavar="N", help="For --serve. Default: a free one."),
    ] = None,
    as_json: Json = False,
) -> int:
    """Watch the whole loop run on a synthetic shop: offline, in seconds."""
    from mulligan.cli import run
    from mulligan.cli.serve import serve
    from mulligan.demo.folder import inside
    from mulligan.demo.tour import Tour

    if port is not None and not then_serve:
        raise MulliganError("--port is the web app's.", advice="Add --serve, or leave it out.")
    folder = folder.expanduser()
    # The tour is told with --json too, when `sys.stdout` is already standard error.
    with Output(sys.stdout, as_json=False).installed():
        report = Tour(run, say).give(folder, for_pages=then_serve)
    result(report)
    if then_serve:
        # The report was the one JSON value, so the address is only told.
        with Output(sys.stdout, as_json=False).installed(), inside(folder):
            say()
            serve(port=port or 0, open_browser=True)
    return Exit.FINE if report.as_expected else Exit.FAILED
