"""`mulligan evals compare` and `mulligan evals accept`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mulligan.cli.output import Json, result, say, warn
from mulligan.core.errors import MulliganError
from mulligan.core.wording import counted

if TYPE_CHECKING:
    from mulligan.core.run import Run
    from mulligan.evals.gate.baseline import Baseline
    from mulligan.evals.gate.comparison import Comparison
    from mulligan.evals.gate.excess_turns import ExcessTurns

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

_STYLES = {0: "bold green", 1: "bold red", 3: "bold yellow"}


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
    from mulligan.evals.gate import comparison as gate
    from mulligan.evals.gate.baseline import load_baseline
    from mulligan.evals.gate.excess_turns import with_limit
    from mulligan.evals.run.folder import RunFolder

    baseline = load_baseline(base).only(baseline_agent)
    run = with_limit(RunFolder(new_dir).load().only(agent), max_excess_turns)
    comparison = gate.compare(baseline, run)
    write_reports(run, comparison, junit=junit, markdown=markdown)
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
    from mulligan.evals.gate import baseline as baselines
    from mulligan.evals.results.wording import some
    from mulligan.evals.run.folder import RunFolder

    run, earlier = RunFolder(folder).load(), _replaced(file)
    baseline = baselines.accept(
        run, agent=agent, earlier=earlier, allow_incomplete=allow_incomplete
    )
    baselines.save_baseline(file, baseline)
    tasks, passing = _tasks(baseline)
    failing = sorted(tasks - passing)
    unguarded = sorted(_tasks(earlier)[1] - passing) if earlier else []
    left_out = sorted({*run.plan.unselected, *(task.slug for task in run.plan.tasks)} - tasks)
    lists = {"known_failing": failing, "no_longer_guarded": unguarded, "left_out": left_out}
    result({"file": file, "agents": list(baseline.agents), "tasks": len(tasks)} | lists)
    say(f"Wrote the results of {counted(len(tasks), 'task')} to {file}. Commit it.")
    if failing:
        say(f"Known to fail, so blocking nothing: {some(failing)}.")
    if tasks and not passing:
        warn("no task passed in this run, so a gate on this baseline cannot fail.")
    if unguarded:
        warn(
            f"passed in the baseline that this replaces, and no longer guarded: {some(unguarded)}."
        )
    if left_out:
        warn(f"not graded in this run, so not in the baseline: {some(left_out)}.")


def print_comparison(comparison: "Comparison") -> None:
    from mulligan.evals.results.wording import details, headline

    for each in comparison.agents:
        say(f"{each.agent} against the baseline's {each.baseline_agent}")
        for line in details(each):
            say(f"  {line}")
        say(headline(each), _STYLES[each.exit_code])


def print_excess_turns(excess: "ExcessTurns") -> None:
    from mulligan.evals.results.wording import turn_details, turn_headline

    say()
    for line in turn_details(excess):
        say(line)
    say(turn_headline(excess), _STYLES[excess.exit_code])


def write_reports(
    run: "Run", comparison: "Comparison | None", *, junit: Path | None, markdown: Path | None
) -> None:
    from mulligan.evals.results import ci_reports
    from mulligan.files import write_text

    if junit:
        write_text(junit, ci_reports.junit(run, comparison))
    if markdown:
        write_text(markdown, ci_reports.markdown(run, comparison))


def _replaced(file: Path) -> "Baseline | None":
    """The baseline in `file`. Anything else there, the benchmark say, must not be written over."""
    from mulligan.evals.gate.baseline import load_baseline

    if not file.is_file() or not file.stat().st_size:
        return None
    try:
        return load_baseline(file)
    except MulliganError:
        raise MulliganError(
            "this file exists and cannot be read as a baseline, so it was left alone.",
            where=str(file),
            advice="Name another file, or remove this one.",
        ) from None


def _tasks(baseline: "Baseline") -> tuple[set[str], set[str]]:
    """All its tasks, and those that passed at least once."""
    results = [item for tasks in baseline.agents.values() for item in tasks.items()]
    return {slug for slug, _ in results}, {slug for slug, each in results if each.passed}
