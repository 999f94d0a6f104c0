"""`mulligan tasks vary`."""

from typing import Annotated, Literal

import typer

from mulligan.cli.output import Json, result, say
from mulligan.cli.tasks.gaps import EXPORT_AGAIN
from mulligan.core.wording import counted


def vary(
    slugs: Annotated[list[str] | None, typer.Argument(metavar="[SLUG]...")] = None,
    withhold: Annotated[
        Literal["tool", "fact"] | None, typer.Option(help="Default: both kinds.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Derive variants in which the agent should refuse (no tool) or ask (a missing fact)."""
    from mulligan.tasks.variants.derivation import WITHHOLDABLE, vary_stored
    from mulligan.workspace.transition import open_store

    with open_store() as store:
        results = vary_stored(store, slugs or (), [withhold] if withhold else WITHHOLDABLE)
    rows = []
    for varied in results:
        made = [(task.slug, task.variant) for task in varied.variants if task.variant]
        variants = [{"slug": slug} | variant.model_dump() for slug, variant in made]
        rows.append(vars(varied) | {"variants": variants})
        say(f"{varied.task}: {counted(len(made), 'variant')}", "green" if made else "yellow")
        for slug, it in made:
            say(f"  {slug}: should {it.gold} at turn {it.turn}, without {it.withheld}")
        for reason in varied.skipped:
            say(f"  skipped: {reason}")
        for slug in varied.retired:
            say(f"  retired {slug}, which the task no longer gives")
    result(rows)
    total = sum(len(varied.variants) for varied in results)
    say(f"Stored {counted(total, 'variant')} of {counted(len(results), 'task')}.")
    if not results:
        say("Make tasks first, with: mulligan tasks make CONVERSATION")
    if any(varied.variants or varied.retired for varied in results):
        say(EXPORT_AGAIN)
