"""`mulligan annotate`."""

from typing import TYPE_CHECKING, Annotated

import typer

from mulligan.cli.options import Budget, Cluster, Workers
from mulligan.cli.output import Exit, Json, progress, result, say, warn
from mulligan.core.errors import MulliganError
from mulligan.core.wording import counted

if TYPE_CHECKING:
    from mulligan.annotate.annotator import Annotator
    from mulligan.annotate.corpus import AnnotateReport


def annotate(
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
    reviewed: Annotated[
        bool, typer.Option("--reviewed", help="Only reviewed conversations, to try it out.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be done.")] = False,
    budget: Budget = None,
    concurrency: Annotated[int, typer.Option(min=1, help="Conversations at once.")] = 8,
    workers: Workers = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> int:
    """Score every conversation from 0 to 1 for every failure mode of the frozen taxonomy."""
    import asyncio

    from mulligan.annotate import corpus
    from mulligan.annotate.annotator import Portable, Setup
    from mulligan.annotate.scoreboard.table import frozen_taxonomy
    from mulligan.models.hub import Models
    from mulligan.settings import load_settings
    from mulligan.workers.selection import crew_for
    from mulligan.workspace.transition import open_store

    settings = load_settings()
    if not (reference := annotator or settings.models.annotator):
        raise MulliganError("name an annotator.", advice="For a free one: --with detectors")
    if recall is not None and not unsure_to:
        raise MulliganError("--recall goes with --unsure-to.")
    shown: dict[str, object] = {"dry_run": dry_run}

    asked = cluster is not None or (workers or 1) > 1

    def spreads(chosen: "Annotator") -> bool:
        return isinstance(chosen, Portable) and chosen.may_spread(asked=asked)

    async def start() -> tuple[Setup, "Annotator", "AnnotateReport"]:
        """It does the scoring too, unless that is left for workers."""
        async with Models(settings, budget=budget) as models:
            setup = Setup(store, frozen_taxonomy(store), settings, models)
            if unsure_to:
                from mulligan.annotate.annotators.cascade import start_cascade

                chosen, plan = await start_cascade(
                    reference, unsure_to, setup, recall=recall, budget=budget
                )
                shown["cascade"] = plan
                say("\n".join(plan.lines()))
            else:
                chosen = await corpus.start_annotator(reference, setup)
            report = corpus.AnnotateReport(chosen.name, setup.taxonomy.version)
            if dry_run:
                report.pending = store.scores.count_pending(
                    chosen.name, report.taxonomy, chosen.edition, reviewed
                )
            elif not spreads(chosen):
                if cluster is not None:
                    warn(f"{chosen.name} calls a model, so it runs here and not on the cluster.")
                with progress(lambda: _status(report)):
                    await corpus.annotate(setup, chosen, report, concurrency, reviewed)
        return setup, chosen, report

    with open_store() as store:
        setup, chosen, report = asyncio.run(start())
        if spreads(chosen) and not dry_run:
            with crew_for(workers, cluster) as crew, progress(lambda: _status(report)):
                corpus.annotate_over(crew, setup, chosen, report, reviewed)
    result(vars(report) | shown)
    if dry_run:
        say(f"{report.annotator} has {counted(report.pending, 'conversation')} to score.")
        return Exit.FINE
    return _conclude(report)


def _conclude(report: "AnnotateReport") -> Exit:
    say(f"{report.annotator} on taxonomy {report.taxonomy}: {_status(report)}.")
    if report.already:
        say(f"{counted(report.already, 'conversation')} done before.")
    for reason, number in report.reasons.most_common():
        say(f"  {number:,}: {reason}")
    if report.budget_spent:
        warn("the budget is spent. Run this again to go on.")
    return Exit.INCOMPLETE if report.budget_spent or report.unscored else Exit.FINE


def _status(report: "AnnotateReport") -> str:
    cost = f", {report.usage.describe_cost()}" if report.usage.calls else ""
    return f"{report.scored:,} of {report.pending:,} scored, {report.unscored:,} unscored{cost}"
