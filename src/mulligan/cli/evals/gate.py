"""`mulligan evals compare`, `accept` and `report`."""

from pathlib import Path
from typing import Annotated

import typer

from mulligan.cli.output import Json, result, say, warn
from mulligan.cli.surroundings import workspace
from mulligan.core.errors import MulliganError
from mulligan.core.wording import counted, some

JunitFile = Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML.")]
MarkdownFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write a summary for a pull request.")
]
OnlyAgent = Annotated[str | None, typer.Option(help="Only this one of the run's agents.")]
BaselineAgent = Annotated[
    str | None, typer.Option(help="Compare with this one of the baseline's agents.")
]
MaxExcessTurns = Annotated[
    float | None,
    typer.Option(min=0, metavar="N", help="Fail above this many extra turns a task, on average."),
]


def compare(
    base: Annotated[Path, typer.Argument(help="A run's folder, or a file from `evals accept`.")],
    new_dir: Annotated[Path, typer.Argument(help="The new run's folder.")],
    agent: OnlyAgent = None,
    baseline_agent: BaselineAgent = None,
    max_excess_turns: MaxExcessTurns = None,
    junit: JunitFile = None,
    markdown: MarkdownFile = None,
    as_json: Json = False,
) -> int:
    """Compare a run with a baseline: over all tasks, and for each one."""
    from mulligan.cli.evals.printing import print_comparison

    comparison = workspace().evals.compare(
        base,
        new_dir,
        agent=agent,
        baseline_agent=baseline_agent,
        max_excess_turns=max_excess_turns,
        junit=junit,
        markdown=markdown,
    )
    result(comparison)
    print_comparison(comparison)
    return comparison.exit_code


def accept(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder.")],
    file: Annotated[Path, typer.Argument(help="The baseline to write, and then commit.")],
    agent: OnlyAgent = None,
    allow_incomplete: Annotated[
        bool, typer.Option("--allow-incomplete", help="Though trials errored or did not run.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Write a run's counts and hashes to a small baseline file."""
    written = workspace().evals.accept(folder, file, agent=agent, allow_incomplete=allow_incomplete)
    result(written)
    say(f"Wrote the results of {counted(written.tasks, 'task')} to {file}. Commit it.")
    if written.known_failing:
        say(f"Known to fail, so blocking nothing: {some(written.known_failing)}.")
    for note in written.notes:
        warn(note)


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
    from mulligan.report.wording import headline

    paths = folders or []
    bases = [*paths[:-1], *([baseline] if baseline else [])]
    if len(bases) > 1:
        raise MulliganError("there is more than one baseline.", code="one_baseline")
    written = workspace().evals.report(
        paths[-1] if paths else None,
        baseline=bases[0] if bases else None,
        out=out,
        agent=agent,
        baseline_agent=baseline_agent,
        max_excess_turns=max_excess_turns,
    )
    result(written)
    for warning in written.warnings:
        warn(warning)
    if written.comparison:
        say(headline(written.comparison))
    say(f"Wrote {out}, with the whole text of {counted(written.trials_shown, 'trial')}.")
