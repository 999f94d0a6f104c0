"""What the `diagnose` commands share: their options, watching a run, and showing the outcome."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mulligan.cli.output import following, result, say, table, warn

if TYPE_CHECKING:
    from mulligan.core.diagnosis import Diagnosis
    from mulligan.core.task import Task
    from mulligan.evals.run.folder import RunFolder
    from mulligan.evals.run.job import RunRequest, RunResult
    from mulligan.settings import Settings

Html = Annotated[
    Path | None, typer.Option("--html", metavar="FILE", help="Also write it, plotted, to a file.")
]


def run_derived(
    name: str,
    tasks: "Sequence[Task]",
    request: "Callable[[Path], RunRequest]",
    settings: "Settings",
) -> "RunResult":
    """Run the tasks that a diagnosis made, without a line for each of their many trials."""
    from mulligan.core.jsontext import digest
    from mulligan.evals.benchmark.file import benchmark_text
    from mulligan.evals.run.job import run_job
    from mulligan.files import write_text
    from mulligan.settings import default_home
    from mulligan.workspace.home import finish

    text = benchmark_text(tasks)
    benchmark = default_home() / "derived" / f"{name}-{digest(text, size=4)}.json"
    write_text(benchmark, text)

    with following() as progress:
        return finish(run_job(request(benchmark), settings, progress))


def present(
    diagnosis: "Diagnosis",
    figures: dict[str, Any],
    *,
    html: Path | None,
    folder: "RunFolder | None" = None,
) -> None:
    """Print `diagnosis`, or with --json its `figures`, and keep it with the run that it is of."""
    from mulligan.core.errors import MulliganError

    warnings = list(diagnosis.warnings)
    if folder:
        try:
            folder.keep(diagnosis)
        except MulliganError as error:  # A downloaded artefact may be read-only.
            warnings.append(f"it is not kept with the run: {error.problem}")
            folder = None
    if html:
        from mulligan.files import write_text
        from mulligan.report.document import HTML_REPORT, diagnosis_report

        HTML_REPORT.refuse_another(html)
        write_text(html, diagnosis_report(diagnosis))
    run = folder.path if folder else None
    result(figures | {"advice": diagnosis.advice, "warnings": warnings, "run": run, "html": html})
    for section in diagnosis.sections:
        if section.rows:
            say(section.title, "bold cyan")
            table(section.headings, section.rows)
            say(f"{section.sentence}\n" if section.sentence else "", "dim")
    say(diagnosis.advice)
    for warning in warnings:
        warn(warning)
    if html:
        say(f"The plot is in {html}.")
    elif folder:
        say(f"See it plotted with: mulligan evals report {folder.path}")
