"""`mulligan review`."""

import sys
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from mulligan.cli.batch import print_round
from mulligan.cli.findings import WITHOUT_FINDINGS
from mulligan.cli.options import Batch, Budget, Cluster, Workers, given
from mulligan.cli.output import (
    Exit,
    Json,
    following,
    plain,
    result,
    say,
    table,
    warn,
)
from mulligan.cli.surroundings import workspace
from mulligan.core.wording import counted, some

if TYPE_CHECKING:
    from mulligan.workspace.review import ModelReport, ReviewResult

REMEDIES = {
    "no_reviewer": "Add --model MODEL, or set models.reviewer in mulligan.toml.",
    "no_sample_size": "Add: --sample N",
    "none_to_review": "Run: mulligan import PATH",
}
_DRAWN = {
    "all": "",
    "random": ", drawn at random",
    "suspects": ", suspects first, which cannot estimate a rate",
}

commands = typer.Typer()


@commands.command()
def review(
    command: typer.Context,
    hints: Annotated[bool, typer.Option("--hints", help="Weak signals are findings too.")] = False,
    detector: Annotated[
        list[str] | None,
        typer.Option(metavar="MODULE:NAME", help="Your own detector, or probe:FILE. Repeatable."),
    ] = None,
    again: Annotated[
        bool, typer.Option("--again", help="The detectors read everything, not only what changed.")
    ] = False,
    model: Annotated[
        list[str] | None,
        typer.Option("--model", metavar="MODEL", help="A model that reads them too. Repeatable."),
    ] = None,
    sample: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The model reads only this many.")
    ] = None,
    sample_by: Annotated[
        Literal["random", "suspects"], typer.Option(help="How the sample is drawn.")
    ] = "random",
    seed: Annotated[int, typer.Option(help="Another seed draws another sample.")] = 0,
    budget: Budget = None,
    batch: Batch = None,
    concurrency: Annotated[
        int, typer.Option(min=1, max=1000, metavar="N", help="Model calls at once.")
    ] = 8,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Store nothing, and stop at the cost estimate.")
    ] = False,
    workers: Workers = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> Exit:
    """Look for wrong steps with the free detectors, and with models if you name any."""
    from mulligan.workspace.review import ModelReport

    def show(part: "ReviewResult | ModelReport") -> None:
        if isinstance(part, ModelReport):
            _say_estimate(part, as_json)
        else:
            _say_detected(part)

    with following(show) as progress:
        done = workspace().review(**given(command), progress=progress)
    result(done)
    if dry_run:
        say("This was a dry run: nothing was stored.")
        return Exit.FINE
    if done.models:
        _say_read(done.models)
    if done.mistakes or not done.unreviewed:
        say(_in_all(done) if done.mistakes else WITHOUT_FINDINGS)
    if done.batch:
        print_round(done.batch, failed=done.unreviewed)
    elif done.models and done.unreviewed:
        why, owed = "the budget is spent, with " * done.models.budget_spent, done.unreviewed
        warn(f"{why}{counted(owed, 'review')} still to do. Run the same command again to go on.")
    return Exit(done.exit_code)


def _in_all(done: "ReviewResult") -> str:
    others = done.mistakes - sum(done.by_mode.values())
    whose = f", {others:,} of them from people, labels, models or other detectors" * (others > 0)
    return (
        f"{counted(done.mistakes, 'mistake')} in all{whose}. Read them with: mulligan findings list"
    )


def _say_detected(report: "ReviewResult") -> None:
    withdrawn = f", {report.withdrawn:,} withdrawn" if report.withdrawn else ""
    say(
        f"Reviewed {counted(report.conversations, 'conversation')}: {report.flagged:,} flagged, "
        f"{counted(report.new, 'new finding')}{withdrawn}."
    )
    if unchanged := max(0, report.conversations - report.read):
        say(f"Read {report.read:,} now. Nothing has changed for the other {unchanged:,}.")
    if report.flagged:
        table(("failure mode", "mistakes"), [row for row in report.by_mode.items() if row[1]])
    if report.undecided:
        undecided = counted(report.undecided, "conversation")
        say(f"In {undecided}, a detector could not decide, and so marked nothing there:")
        table(("failure mode", "undecided"), report.undecided_by_mode.items())
    if report.misread:
        say("Some were misread from their logs. See docs/guides/importing.md#misread-conversations")
    if report.rules_lacking_data:
        lacking = some([f'"{name}"' for name in report.rules_lacking_data], 5)
        say(f"The logs lack data for {lacking}. See what is missing: mulligan rules test")
    for name, tools in report.unknown_rule_tools.items():
        say(f'The rule "{name}" names {some(tools, 5)}, which no log has. See: mulligan tools list')
    for name, fault in report.broken_rules.items():
        say(f'The rule "{name}" is broken. In {fault}.')
    if report.unsure_tools:
        say(f"The kind of {some(report.unsure_tools, 5)} is unsure. See: mulligan tools list")
    if reader := report.reader:
        settled = f", and gave the kind of {counted(reader.tools_settled, 'tool')}"
        cost = reader.usage.describe_cost()
        say(f"{reader.model} read the words{settled * bool(reader.tools_settled)}: {cost}.")
    elif report.unread_words or report.unsure_tools:
        say("To have a model read the words, set models.reader in mulligan.toml.")


def _say_estimate(report: "ModelReport", as_json: bool) -> None:
    population = counted(report.population, "conversation")
    lines = [f"Model review of {report.drawn:,} of {population}{_DRAWN[report.sample]}."]
    if report.misread:
        lines.append(f"It leaves out {report.misread:,} that the import misread.")
    if report.rulings:
        lines.append(f"It is guided by {counted(report.rulings, 'ruling')} of your team's.")
    for reviewer in report.reviewers:
        estimate = reviewer.estimate
        lines.append(
            f"Estimate for {reviewer.model}: {estimate.conversations:,} to read "
            f"({reviewer.already_reviewed:,} read already), "
            f"{estimate.input_tokens + estimate.output_tokens:,} tokens, {estimate.price}."
        )
    if as_json:  # The JSON value comes only after the spending.
        print(plain("\n".join(lines)), file=sys.stderr, flush=True)
    say("\n".join(lines))


def _say_read(models: "ModelReport") -> None:
    for report in models.reviewers:
        say(
            f"{report.model} reviewed {report.reviewed:,}: {report.flagged:,} flagged, "
            f"{counted(report.findings, 'finding')}, {report.usage.describe_cost()}."
        )
        counts = {
            "Findings with a correction that plays": report.corrected,
            "Findings mended at the second try": report.mended,
            "Corrections dropped, as they cannot be played": report.uncorrected,
            "Findings voided (read them with: mulligan findings voided)": report.voided,
            "Findings listed again": report.duplicates,
            "Findings in a mode that is fine or retired": report.not_raised,
            "Conversations compressed": report.compressed,
            "Conversations read in parts": report.in_parts,
            "Conversations whose second try is left to the next review": report.unmended,
            "Conversations unreviewed": report.unreviewed,
        }
        for what, count in counts.items():
            if count:
                say(f"  {what}: {count:,}")
        for failure, count in report.failures.most_common(3):
            say(f"    {count:,}: {failure}")
    for name, others in models.modes.joined.items():
        say(f'Joined into "{name}": {some(others)}.')
    if filed := models.modes.labels_filed:
        say(f"Filed {counted(filed, 'imported label')} under failure modes.")
    if models.modes.stopped or models.modes.unread:
        why = models.modes.stopped or "the model's answers left some out."
        warn(f"joining modes and filing labels is left to the next review: {why}")
    if agreed := models.agreement:
        say(
            f"Of {counted(agreed.conversations, 'conversation')} that every model read, all flag "
            f"{agreed.all_flag:,}, none flags {agreed.none_flag:,}, and they differ on "
            f"{agreed.differ:,}. All mark {agreed.steps_by_all:,} of the "
            f"{counted(agreed.steps_by_any, 'step')} that any marks."
        )
