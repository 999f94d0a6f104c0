"""`mulligan diagnose efficiency`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mulligan.cli.diagnose.diagnosis import Html, present
from mulligan.cli.output import Exit, Json
from mulligan.core.errors import MulliganError

if TYPE_CHECKING:
    from mulligan.diagnose.efficiency.cases import Sample


def efficiency(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[RUN | PATH...]", help="A run, or logs. Default: the workspace."),
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option("--model", metavar="NAME", help="Only this model or agent. Repeatable."),
    ] = None,
    preferences: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your raters' choices between pairs.")
    ] = None,
    html: Html = None,
    as_json: Json = False,
) -> int:
    """Did it waste the person's time? Turns and calls beyond the reference, in passing runs."""
    from mulligan.diagnose.efficiency.cases import of_run
    from mulligan.diagnose.efficiency.presentation import describe
    from mulligan.diagnose.efficiency.report import measure
    from mulligan.evals.run.folder import RunFolder
    from mulligan.ingest.labels.preferences import read_preferences

    given = paths or []
    folder = next((each for each in map(RunFolder, given) if each.holds_run), None)
    if folder and len(given) > 1:
        raise MulliganError(
            "a run is diagnosed alone.", where=str(folder.path), advice="Give one run, or logs."
        )
    choices, notices = read_preferences(preferences) if preferences else (None, [])
    sample = of_run(folder.load(), folder.tasks()) if folder else _of_logs(given)
    report = measure(sample, model or (), choices)
    diagnosis = describe(report, sample.noun)
    diagnosis = diagnosis.model_copy(update={"warnings": diagnosis.warnings + notices})
    present(diagnosis, dict(report), html=html, folder=folder)
    incomplete = not report.rows or report.left_out.keys() & {"errored", "not run"}
    return Exit.INCOMPLETE if incomplete else Exit.FINE


def _of_logs(paths: list[Path]) -> "Sample":
    from mulligan.diagnose.efficiency.cases import of_conversations
    from mulligan.ingest.logs import store_of
    from mulligan.settings import load_settings
    from mulligan.workspace.transition import open_store

    with store_of(paths) if paths else open_store() as store:
        if not store.conversations.count():
            raise MulliganError(
                "there are no conversations.", advice="Name a run or a log, or import some."
            )
        return of_conversations(store.conversations, store.tools.catalogue(load_settings().tools))
