"""`mulligan review`."""

from typing import Annotated

import typer

from mulligan.cli.output import Json, result, say, table
from mulligan.core.errors import MulliganError
from mulligan.core.wording import counted


def review(
    hints: Annotated[bool, typer.Option("--hints", help="Weak signals are findings too.")] = False,
    detector: Annotated[
        list[str] | None, typer.Option(metavar="MODULE:NAME", help="Your own. Repeatable.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Look for wrong steps with the free detectors."""
    from mulligan.review.choosing import detectors
    from mulligan.review.reviewing import review as review_store
    from mulligan.settings import load_settings
    from mulligan.store import open_store

    settings = load_settings()
    chosen = detectors(settings, hints=hints, extra=detector or [])
    with open_store() as store:
        if not store.conversations.count():
            raise MulliganError("there is nothing to review.", advice="Run: mulligan import PATH")
        report = review_store(store, store.tools.catalogue(settings.tools), chosen)
    result(report)
    withdrawn = f", {report.withdrawn:,} withdrawn" if report.withdrawn else ""
    say(
        f"Reviewed {counted(report.conversations, 'conversation')}: {report.flagged:,} flagged, "
        f"{counted(report.new, 'new finding')}{withdrawn}."
    )
    if report.flagged:
        table(("failure mode", "steps marked"), (+report.by_mode).most_common())
        say("Read them with: mulligan findings list")
    else:
        say(
            "Mark a wrong step yourself with `mulligan findings add`, or guard a good conversation "
            "with `mulligan tasks make CONVERSATION`."
        )
