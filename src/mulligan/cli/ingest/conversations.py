"""`mulligan conversations`."""

from collections import defaultdict
from pathlib import Path
from typing import Annotated

import typer

from mulligan.cli.output import Json, result, say, table
from mulligan.cli.surroundings import workspace
from mulligan.core.wording import counted, listed, shorten

app = typer.Typer(name="conversations", help="Look at what was imported.")

ConversationId = Annotated[str, typer.Argument(metavar="ID", help="An id, or its start.")]
_PAGE = 50


@app.command("list")
def list_conversations(
    search: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Only those with all these words, the latest first."),
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help=f"How many. Default: {_PAGE}, or all with --json.")
    ] = None,
    offset: Annotated[int, typer.Option(min=0, help="How many to skip.")] = 0,
    as_json: Json = False,
) -> None:
    """List conversations in import order."""
    conversations = workspace().conversations
    limit = limit or (None if as_json else _PAGE)
    rows = conversations.list(search=search, limit=limit, offset=offset)
    result(rows)
    if not conversations.count():
        say("There are no conversations yet. Add some with: mulligan import PATH")
        return
    if not (total := conversations.count(search=search)):
        say("No conversation has all of these words.")
        return
    table(
        ("id", "steps", "task", "trial", "reward", "opening"),
        (
            (r.id, r.steps, shorten(r.task or "", 20), r.trial, r.reward, shorten(r.opening, 60))
            for r in rows
        ),
    )
    if len(rows) < total:
        say(f"{len(rows)} of {total:,}. See others with --offset and --limit.")


@app.command()
def show(
    id: ConversationId,
    full: Annotated[
        bool, typer.Option("--full", help="Show instructions and whole results.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show one conversation, step by step, with its findings."""
    from mulligan.cli.steps import print_steps
    from mulligan.core.findings import NO_STEP

    conversation = workspace().conversations.show(id)
    result(conversation)
    facts = {
        "model": conversation.model,
        "version": conversation.version,
        "started": conversation.started,
    }
    facts |= dict(conversation.outcome or {}) | {"from": conversation.source}
    say(conversation.id, "bold")
    say(
        ", ".join(f"{name} {value}" for name, value in facts.items() if value not in (None, "", {}))
    )
    for link in conversation.links:
        say(link)
    if full and conversation.instructions:
        say(f"\n{conversation.instructions}", "dim")
    say()
    marks = defaultdict(list)
    for finding in conversation.findings:
        marks[finding.step].append(f"finding {finding.id}, {finding.mode}: {finding.reason}")
    for mark in marks[NO_STEP]:
        say(f"On the whole conversation: {mark}\n", "red")
    print_steps(conversation.steps, marks, full=full)


@app.command()
def delete(
    ids: Annotated[list[str], typer.Argument(metavar="ID...")], as_json: Json = False
) -> None:
    """Remove conversations for good, with their findings, scores and spans."""
    done = workspace().conversations.delete(*ids)
    result(done)
    say(f"Deleted {listed(done.deleted)}.")
    if done.tasks:
        say(f"These tasks still hold their data, as does any export of them: {listed(done.tasks)}")


@app.command()
def export(file: Path, as_json: Json = False) -> None:
    """Write every conversation as JSON Lines, which `import` reads back."""
    exported = workspace().conversations.export(file)
    result(exported)
    say(f"Wrote {counted(exported.conversations, 'conversation')} to {file}.")
