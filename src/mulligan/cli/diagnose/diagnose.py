"""`mulligan diagnose`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mulligan.cli.diagnose import audit
from mulligan.cli.diagnose.efficiency import efficiency
from mulligan.cli.diagnose.probe import probe
from mulligan.cli.diagnose.robustness import robustness
from mulligan.cli.diagnose.rules import rules
from mulligan.cli.output import Json, result, say, table, warn
from mulligan.core.errors import MulliganError

if TYPE_CHECKING:
    from mulligan.core.statistics import Estimate
    from mulligan.diagnose.actions.conversations import ActionsResult, Classify

app = typer.Typer(name="diagnose", help="See when a score misleads.")
app.add_typer(audit.app, no_args_is_help=True)
app.command()(efficiency)
app.command()(robustness)
app.command()(rules)
app.command()(probe)


@app.command()
def actions(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PATH...", help="BFCL results, or logs. Default: the workspace."),
    ] = None,
    data: Annotated[Path | None, typer.Option(metavar="DIR", help="BFCL's task folder.")] = None,
    classifier: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Classifies replies, in any language.")
    ] = None,
    cases: Annotated[bool, typer.Option("--cases", help="List the cases behind it.")] = False,
    as_json: Json = False,
) -> None:
    """Did it pass for the right reason? Asking, refusing and consent, beside accuracy."""
    from mulligan.cli.diagnose.bfcl import print_report
    from mulligan.diagnose import bfcl
    from mulligan.diagnose.actions import classifier as classifying
    from mulligan.settings import load_settings

    settings, given = load_settings(), paths or []

    def classify(texts: Iterable[str]) -> dict[str, str]:
        return classifying.classify(texts, settings, classifier)

    if runs := [path for path in given if bfcl.is_bfcl(path)]:
        if others := [path for path in given if path not in runs]:
            raise MulliganError(
                "this holds no BFCL results, as the other paths do.",
                where=str(others[0]),
                advice="Diagnose BFCL runs and conversations one after the other.",
            )
        benchmark = bfcl.diagnose(runs, data, classify)
        result(benchmark)
        print_report(benchmark, cases=cases)
        return
    report = _of_conversations(given, classify)
    result(report)
    _print(report, cases)


def _of_conversations(paths: list[Path], classify: "Classify") -> "ActionsResult":
    from mulligan.diagnose.actions.conversations import diagnose
    from mulligan.ingest.logs import store_of
    from mulligan.settings import load_settings
    from mulligan.workspace.transition import open_store

    with store_of(paths) if paths else open_store() as store:
        if not store.conversations.count():
            raise MulliganError("there are no conversations.", advice="Name a log, or import some.")
        catalogue = store.tools.catalogue(load_settings().tools)
        return diagnose(store.conversations, catalogue, classify)


def _print(report: "ActionsResult", cases: bool) -> None:
    table(
        ("model", "gold", "cases", "accuracy", "recall", "masked passes", "unclassified"),
        (
            (
                r.model,
                r.category,
                r.cases,
                _share(r.accuracy),
                _share(r.recall),
                r.masked_passes,
                r.unclassified,
            )
            for r in report.rows
        ),
    )
    say(
        "\nconsent: conversations with a write; recall is asking, and hearing back, before each."
        "\nrefusal: tasks that allow no write; recall is refusing at any turn."
        "\nA masked pass was rewarded without that. In brackets: the 95% interval."
    )
    for row in report.rows if cases else ():
        if row.masked:
            say(f"\nMasked passes of {row.model}, {row.category}: {' '.join(row.masked)}")
    for warning in report.warnings:
        warn(warning)


def _share(share: "Estimate | None") -> str:
    return share.as_share() if share else "unknown"
