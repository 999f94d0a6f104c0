"""`mulligan evals report`."""

from pathlib import Path
from typing import Annotated

import typer

from mulligan.cli.evals.gate import BaselineAgent, MaxExcessTurns, OnlyAgent
from mulligan.cli.output import Json, result, say, warn
from mulligan.cli.surroundings import workspace
from mulligan.core.errors import MulliganError
from mulligan.core.wording import counted


def report(
    folders: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[[BASE] RUN]",
            help="A run's folder, after its baseline if any. Default: the latest run.",
        ),
    ] = None,
    baseline: Annotated[
        Path | None,
        typer.Option(metavar="BASE", help="A run's folder, or a file from `evals accept`."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")] = Path(
        "report.html"
    ),
    agent: OnlyAgent = None,
    baseline_agent: BaselineAgent = None,
    max_excess_turns: MaxExcessTurns = None,
    as_json: Json = False,
) -> None:
    """Write a run, or its comparison with a baseline, as one HTML file."""
    from mulligan.evals.gate.baseline import load_baseline
    from mulligan.evals.gate.excess_turns import with_limit
    from mulligan.evals.results.wording import headline
    from mulligan.evals.run.folder import RunFolder
    from mulligan.report.document import report as make_report

    paths = folders or []
    bases = [*paths[:-1], *([baseline] if baseline else [])]
    if len(bases) > 1 or (baseline_agent and not bases):
        raise MulliganError(
            "there is more than one baseline." if bases else "--baseline-agent needs a baseline.",
            advice="Give one, as in: mulligan evals report RUN --baseline BASE",
        )
    folder = RunFolder(paths[-1]) if paths else RunFolder.latest(workspace().path)
    run = with_limit(folder.load().only(agent), max_excess_turns)
    base = load_baseline(bases[0]).only(baseline_agent) if bases else None
    try:
        tasks = folder.tasks()
    except MulliganError as error:
        tasks = []
        warn(f"the trials are shown without production: {error.where}: {error.problem}")
    made = make_report(folder.path.resolve().name, run, tasks, base, folder.diagnoses())
    write_html(out, made.html)

    value = {"file": out, "run": folder.path, "trials": len(run.trials)}
    value |= {"trials_shown": made.trials_shown}
    if comparison := made.comparison:
        value |= {"verdict": comparison.verdict, "regressed": comparison.regressed}
        say(headline(comparison))
    result(value)
    say(f"Wrote {out}, with the whole text of {counted(made.trials_shown, 'trial')}.")


def write_html(out: Path, html: str) -> None:
    from mulligan.files import write_text

    if out.suffix.lower() in (".json", ".jsonl") and out.is_file():
        raise MulliganError(
            "this file holds data, so it was left alone.",
            where=str(out),
            advice="Name an HTML file, such as report.html",
        )
    write_text(out, html)
