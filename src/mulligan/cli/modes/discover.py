"""`mulligan modes discover`."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from mulligan.cli.options import Budget
from mulligan.cli.output import Exit, Json, progress, result, say, table, warn

if TYPE_CHECKING:
    from mulligan.review.discovery.growth import GroupSizes, Grower
    from mulligan.review.discovery.scope import DiscoveryResult, DiscoveryScope
    from mulligan.settings import Settings


def discover(
    model: Annotated[
        str | None,
        typer.Option("--model", metavar="MODEL", help="Groups and names. Default: the reviewer."),
    ] = None,
    max_leaf: Annotated[
        int, typer.Option(min=1, metavar="N", help="Divide a mode with more findings than this.")
    ] = 50,
    min_leaf: Annotated[
        int, typer.Option(min=1, metavar="N", help="The fewest findings that make a mode.")
    ] = 2,
    everything: Annotated[
        bool, typer.Option("--all", help="Regroup every mode that has no decision or note.")
    ] = False,
    budget: Budget = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Store nothing. With a model, only estimate the cost.")
    ] = False,
    as_json: Json = False,
) -> Exit:
    """Group findings by their reasons, and propose failure modes."""
    import asyncio

    from mulligan.review.discovery.growth import GroupSizes, Grower
    from mulligan.review.discovery.scope import file, scope_of
    from mulligan.settings import load_settings
    from mulligan.workspace.transition import open_store

    settings, limits = load_settings(), GroupSizes(min_leaf, max_leaf)
    model = model or settings.models.reviewer
    with open_store() as store:
        scope = scope_of(store, everything=everything)
        grower = Grower(scope, limits)
        facts: dict[str, object] = {"dry_run": dry_run, "method": model}
        if grower.waiting and model:
            facts |= asyncio.run(_with_model(grower, limits, model, settings, budget, dry_run))
            if dry_run or facts["stopped"]:
                result(facts | {"findings": len(scope.findings), "moved": 0, "modes": []})
                return Exit.INCOMPLETE if facts["stopped"] else Exit.FINE
        elif grower.waiting:
            facts["method"] = asyncio.run(_locally(grower, scope))
        report = file(store, scope, grower.leaves, grower.loose, limits, dry_run=dry_run)
    result(facts | dict(report) | {"unread": len(grower.unread)})
    _show(report, dry_run)
    if grower.unread:
        warn(f"findings left in place for want of a usable answer: {len(grower.unread):,}.")
    return Exit.INCOMPLETE if grower.unread else Exit.FINE


async def _locally(grower: "Grower", scope: "DiscoveryScope") -> str:
    from mulligan.review.discovery.vectors import open_space

    space = open_space(scope.corpus, warn)

    from mulligan.review.discovery.by_similarity import BySimilarity

    with progress(lambda: "Grouping findings"):
        await grower.grow(BySimilarity(space))
    return space.name


async def _with_model(
    grower: "Grower",
    limits: "GroupSizes",
    model_name: str,
    settings: "Settings",
    budget: float | None,
    dry_run: bool,
) -> dict[str, object]:
    from mulligan.models.errors import BudgetSpent, ModelFailure
    from mulligan.models.hub import Models
    from mulligan.review.discovery.by_model import ByModel

    mended: Counter[str] = Counter()
    stopped = ""
    async with Models(settings, budget=budget) as models:
        grouper = ByModel(await models.open(model_name, cache=True), mended, warn)
        calls, cost = grouper.estimate(grower.waiting, grower.modes, limits.most)
        price = "an unknown price" if cost is None else f"about ${cost:.4f}"
        say(f"Findings to group: {len(grower.waiting):,}. Calls: about {calls:,}, at {price}.")
        try:
            if not dry_run:
                with progress(lambda: f"Grouping findings: {models.usage.describe_cost()}"):
                    await grower.grow(grouper)
                say(f"Calls made: {models.usage.calls:,} ({models.usage.describe_cost()}).")
        except (BudgetSpent, ModelFailure) as error:
            stopped = str(error)
            warn(f"{stopped}. Nothing was changed. Run it again: the answers so far are kept.")
    if mended := +mended:
        listed = ", ".join(f"{count:,} {kind.replace('_', ' ')}" for kind, count in mended.items())
        say(f"Faults in the model's replies: {listed}.")
    return {
        "estimate": {"calls": calls, "cost": cost},
        "usage": models.usage,
        "faults": dict(mended),
        "stopped": stopped,
    }


def _show(report: "DiscoveryResult", dry_run: bool) -> None:
    if not report.findings:
        say("There are no findings to group. To regroup undecided modes as well, add --all.")
        return
    if report.modes:
        table(
            ("category", "failure mode", "findings", ""),
            ((m.category, m.name, m.findings, "new" * m.new) for m in report.modes),
        )
    moved = "Would move" if dry_run else "Moved"
    say(f"{moved} {report.moved:,} of {report.findings:,}. In Other: {report.other:,}.")
    if report.held:
        say(f"Not moved, as their author has the same step in that mode: {report.held:,}.")
    for name in report.oversized:
        warn(f'"{name}" is over --max-leaf, and could not be divided.')
