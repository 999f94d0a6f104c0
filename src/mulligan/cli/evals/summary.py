"""`mulligan evals summary`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mulligan.cli.output import Json, result, table, warn
from mulligan.core.errors import MulliganError

if TYPE_CHECKING:
    from mulligan.evals.results.summary import Summary


def summary(
    path: Annotated[
        Path | None,
        typer.Argument(help="A run's folder, or logs. Without it, the imported conversations."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Pass rate, mean reward and pass^k of a run, or of conversations that have outcomes."""
    from mulligan.evals.results.summary import summarise
    from mulligan.evals.run.folder import RunFolder

    if path and RunFolder(path).holds_run:
        figures = summarise(RunFolder(path).load())
    else:
        figures = _of_conversations(path)
    result(figures)
    print_summary(figures)


def print_summary(summary: "Summary") -> None:
    from mulligan.evals.results.wording import summary_rows

    table(["", *(agent.agent for agent in summary.agents)], summary_rows(summary))
    for warning in summary.warnings:
        warn(warning)


def _of_conversations(path: Path | None) -> "Summary":
    from mulligan.evals.results.summary import summarise_conversations
    from mulligan.ingest.logs import read
    from mulligan.workspace.transition import open_store

    if path:
        figures = summarise_conversations(read(path))
    else:
        with open_store() as store:
            figures = summarise_conversations(store.conversations)
    if not figures.agents:
        raise MulliganError(
            "no conversation has an outcome.",
            where=str(path or "the workspace"),
            advice="Give a run's folder, or logs that say how each conversation ended.",
        )
    return figures
