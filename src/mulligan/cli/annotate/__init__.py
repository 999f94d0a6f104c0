"""Commands that score a corpus, and measure who scored it."""

from typing import Annotated

import typer

from mulligan.cli.annotate import annotators, labels, saved, thresholds
from mulligan.cli.batch import print_round
from mulligan.cli.options import Batch, Budget, Cluster, Workers, given
from mulligan.cli.output import Json, following, result, say, warn
from mulligan.cli.surroundings import workspace
from mulligan.core.wording import counted

commands = typer.Typer()
commands.add_typer(labels.app, no_args_is_help=True)
annotators.app.command("import")(saved.import_scores)
annotators.app.command()(thresholds.threshold)
commands.add_typer(annotators.app, no_args_is_help=True)

REMEDIES = {
    "no_annotator_named": "For a free one: --with detectors",
    "no_frozen_taxonomy": "Freeze the failure modes with: mulligan modes freeze",
    "nothing_scored": "Run: mulligan annotate --with ANNOTATOR",
    "nothing_labelled": "Have a strong model label a sample: mulligan review --model MODEL",
    "too_little_to_learn": "Label more with: mulligan review",
    "too_little_for_a_cascade": "Label some with: mulligan review\n"
    "Then run: mulligan annotate --with {cheap}\n"
    "and: mulligan annotate --with {strong} --budget DOLLARS",
    "cascade_on_own_labels": "Have another model label some: mulligan review --model MODEL\n"
    "Or plan on agreement with that one: add --reviewer {reviewer}",
    "cascade_price_unknown": "Leave out --budget, and name a target with --recall.",
    "nothing_to_label": "Run: mulligan import PATH",
    "scores_without_logs": "Import their logs first: mulligan import PATH\n"
    "Or measure the files alone: mulligan annotators score FILE",
    "scores_of_unfrozen_modes": "Run `mulligan modes freeze`, and import again. "
    "A new version starts with no scores.",
    "one_threshold": "Give --at, or --forget, or an aim: --precision or --recall.",
    "no_label_sets": "Run: mulligan labels import FILE",
    "several_label_sets": "Choose one with --labels NAME.",
    "finding_without_step": "Mark the step with: mulligan findings add {conversation} --step N",
}


@commands.command()
def annotate(
    command: typer.Context,
    annotator: Annotated[
        str | None,
        typer.Option("--with", help="detectors, local, jev, provider:model or module:function."),
    ] = None,
    unsure_to: Annotated[
        str | None,
        typer.Option(metavar="ANNOTATOR", help="A cascade: ask this one where --with is unsure."),
    ] = None,
    recall: Annotated[
        float | None, typer.Option(min=0, max=1, help="With --unsure-to: the recall to aim for.")
    ] = None,
    reviewer: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="With --unsure-to: whose labels count. Repeatable."),
    ] = None,
    reviewed: Annotated[
        bool, typer.Option("--reviewed", help="Only reviewed conversations, to try it out.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be done.")] = False,
    budget: Budget = None,
    batch: Batch = None,
    concurrency: Annotated[int, typer.Option(min=1, help="Conversations at once.")] = 8,
    workers: Workers = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> int:
    """Score every conversation from 0 to 1 for every failure mode of the frozen taxonomy."""
    with following(lambda plan: say("\n".join(plan.lines()))) as progress:
        report = workspace().annotate(**given(command), progress=progress)
    result(report)
    if dry_run:
        say(f"{report.annotator} has {counted(report.pending, 'conversation')} to score.")
        return report.exit_code
    say(f"{report.annotator} on taxonomy {report.taxonomy}: {report.status}.")
    if report.already:
        say(f"{counted(report.already, 'conversation')} done before.")
    for reason, number in report.reasons.items():
        say(f"  {number:,}: {reason}")
    if report.misread:
        say("To have the misread ones scored, see docs/guides/importing.md#misread-conversations")
    if report.batch:
        print_round(report.batch, failed=report.failed)
    if report.budget_spent:
        warn("the budget is spent. Run this again to go on.")
    return report.exit_code
