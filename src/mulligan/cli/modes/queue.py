"""`mulligan modes queue` and `mulligan modes confirm`."""

from typing import Annotated

import typer

from mulligan.cli.modes.rates import Annotator
from mulligan.cli.output import Json, result, say, table
from mulligan.core.errors import MulliganError
from mulligan.core.wording import counted, shorten

Name = Annotated[str, typer.Argument(metavar="NAME", help="A failure mode.")]


def queue(
    name: Name,
    annotator: Annotator = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="How many to show.")] = 20,
    as_json: Json = False,
) -> None:
    """List a mode's highest scorers that nobody has confirmed or turned down."""
    from dataclasses import asdict

    from mulligan.annotate.queue import queue as read_queue
    from mulligan.workspace.transition import open_store

    with open_store() as store:
        found = read_queue(store, name, annotator, limit)
    result(asdict(found))
    if found.conversations:
        table(
            ("conversation", "score", "opening"),
            ((c.conversation, f"{c.score:.2f}", shorten(c.opening)) for c in found.conversations),
        )
    say(
        f"{counted(found.waiting, 'conversation')} waiting for {found.mode}, "
        f"by the scores of {found.annotator}; {found.unscored:,} unscored."
    )
    if found.conversations:
        say("Read one with: mulligan conversations show CONVERSATION")
        say("Then: mulligan modes confirm NAME CONVERSATION --step N (or --no)")


def confirm(
    name: Name,
    conversation: str,
    step: Annotated[int | None, typer.Option(metavar="N", help="The wrong step.")] = None,
    no: Annotated[bool, typer.Option("--no", help="You looked, and it is absent.")] = False,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why, in a line.")] = "",
    as_json: Json = False,
) -> None:
    """Say whether a conversation shows a failure mode. A yes becomes a finding."""
    from mulligan.annotate.queue import turn_down
    from mulligan.cli.surroundings import workspace
    from mulligan.workspace.transition import open_store

    if no == (step is not None):
        raise MulliganError("give either --step N, the wrong step, or --no if there is none.")
    with open_store() as store:
        if step is None:
            finding = turn_down(store, name, conversation, reason)
        else:
            mode = store.modes.get(name)  # A slip in the name must not add a mode.
            said = reason.strip() or f"A person confirmed: {mode.name}."
            finding = workspace().findings.add(conversation, step=step, mode=mode.name, reason=said)
    result(finding)
    if no:
        say(f"Recorded that {finding.conversation} does not show {finding.mode}.")
    else:
        say(f"Finding {finding.id}: step {finding.step} of {finding.conversation}, {finding.mode}.")
        say(f"Make its task with: mulligan tasks make --finding {finding.id}")
