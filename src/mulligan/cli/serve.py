"""`mulligan serve`."""

from typing import TYPE_CHECKING, Annotated

import typer

from mulligan.cli.output import Json, result, say, warn
from mulligan.core.wording import counted

if TYPE_CHECKING:
    from mulligan.ingest.report import ImportReport


def serve(
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="0 picks a free port.")
    ] = 4318,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Any but loopback needs a token.")
    ] = "127.0.0.1",
    token: Annotated[
        str | None,
        typer.Option(envvar="MULLIGAN_TOKEN", help="The bearer token that senders must give."),
    ] = None,
    redact: Annotated[
        bool, typer.Option("--redact", help="Replace personal data before anything is stored.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Receive live OpenTelemetry traces, and turn them into conversations."""
    from mulligan.ingest.importing import Importer
    from mulligan.settings import load_settings
    from mulligan.store import open_store
    from mulligan.web.app import create_app
    from mulligan.web.intake import Intake
    from mulligan.web.listening import address_of, listen, run

    token = (token or "").strip() or None
    settings = load_settings()
    with listen(host, port, token) as listener, open_store(create=True) as store:
        intake = Intake(lambda: Importer(store, settings, redact=redact), _show, warn)
        app = create_app(intake, token)
        url = address_of(listener)
        result(
            {
                "url": url,
                "port": listener.getsockname()[1],
                "traces": f"{url}/v1/traces",
                "logs": f"{url}/v1/logs",
            }
        )
        say(f"Listening on {url}. Stop with Ctrl+C.")
        say(f"Send traces here with: OTEL_EXPORTER_OTLP_ENDPOINT={url}")
        if token:
            say("and: OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20TOKEN")
        run(app, listener)


def _show(report: "ImportReport") -> None:
    if report.changed:
        say(f"Added {counted(report.added, 'conversation')}; {report.extended:,} extended.")
