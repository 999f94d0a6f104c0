"""`mulligan serve`."""

import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mulligan.cli.output import Json, result, say, warn
from mulligan.cli.surroundings import workspace
from mulligan.core.wording import counted

if TYPE_CHECKING:
    from mulligan.workspace.logs import Imported


def serve(
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="0 picks a free port.")
    ] = 4318,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Any but loopback needs a token.")
    ] = "127.0.0.1",
    token: Annotated[
        str | None,
        typer.Option(envvar="MULLIGAN_TOKEN", help="What browsers and senders must give."),
    ] = None,
    redact: Annotated[
        bool, typer.Option("--redact", help="Replace personal data before anything is stored.")
    ] = False,
    runs: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR",
            exists=True,
            file_okay=False,
            help="Also show this run, or folder of runs. Repeatable.",
        ),
    ] = None,
    open_browser: Annotated[bool, typer.Option("--open", help="Open it in a browser.")] = False,
    as_json: Json = False,
) -> None:
    """Serve the web app, and receive live OpenTelemetry traces."""
    import webbrowser

    from mulligan.core.progress import Progress
    from mulligan.web.app import create_app
    from mulligan.web.server.listener import address_of, listen, run
    from mulligan.web.site import Site

    token = (token or "").strip() or None
    with listen(host, port, token) as listener:
        intake = workspace().intake(redact=redact, progress=Progress(warn, on_result=_show))
        site = Site(workspace(), [workspace().path / "runs", Path(), *(runs or [])])
        app = create_app(site, intake, token)
        url = address_of(listener)
        port = listener.getsockname()[1]
        result({"url": url, "port": port, "traces": f"{url}/v1/traces", "logs": f"{url}/v1/logs"})
        say(f"Listening on {url}: open it in a browser. Stop with Ctrl+C.")
        say(f"Send traces here with: OTEL_EXPORTER_OTLP_ENDPOINT={url}")
        if token:
            say("and: OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20TOKEN")
        if open_browser and sys.stdout.isatty():
            # A browser that runs in the terminal would not return before the server had answered.
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        run(app, listener)


def _show(report: "Imported") -> None:
    if report.changed:
        say(f"Added {counted(report.added, 'conversation')}; {report.extended:,} extended.")
