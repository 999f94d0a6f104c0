"""`mulligan tasks`."""

from typing import Annotated

import typer

from mulligan.cli.options import Split
from mulligan.cli.output import Json, result, say, table
from mulligan.core.errors import MulliganError
from mulligan.core.wording import counted, shorten

app = typer.Typer(name="tasks", help="Turn conversations into replayable, graded tasks.")


@app.command()
def make(
    conversations: Annotated[list[str] | None, typer.Argument(metavar="CONVERSATION...")] = None,
    finding: Annotated[
        int | None, typer.Option(metavar="ID", help="The mistake that must not come back.")
    ] = None,
    like: Annotated[
        str | None, typer.Option(metavar="CONVERSATION", help="One that did it right.")
    ] = None,
    expected: Annotated[str, typer.Option(help="What the agent should have done.")] = "",
    slug: Annotated[str | None, typer.Option(help="A name for the task.")] = None,
    split: Annotated[Split | None, typer.Option(help="Default: by the conversation's id.")] = None,
    as_json: Json = False,
) -> None:
    """Make a task of each conversation, and check it."""
    from mulligan.cli.soundness import print_soundness
    from mulligan.settings import load_settings
    from mulligan.store import open_store
    from mulligan.tasks.workshop import Order, make_and_store

    with open_store() as store:
        if not conversations and finding is None:
            raise MulliganError("name a conversation, or a finding with --finding.")
        names = conversations or [store.findings.get(finding or 0).conversation]
        ids = list(dict.fromkeys(store.conversations.get(name).id for name in names))
        if len(ids) > 1 and (slug or finding is not None):
            raise MulliganError("--slug and --finding go with one conversation only.")
        settings = load_settings()
        catalogue, judged = store.tools.catalogue(settings.tools), bool(settings.models.judge)
        orders = [Order(id, finding, like, expected, slug, split, judged) for id in ids]
        made = [make_and_store(store, catalogue, order) for order in orders]
    result(
        [
            {"slug": each.task.slug, "conversation": id, "split": each.task.split}
            | {"draft": each.task.draft or None, "notes": each.notes}
            | each.soundness.model_dump(include={"sound", "problems", "warnings"})
            for id, each in zip(ids, made, strict=True)
        ]
    )
    for each in made:
        print_soundness(each.soundness, draft=each.task.draft)
        for criterion in each.task.criteria:
            say(f"  {criterion.id}: {shorten(criterion.claim, 160)}")
        for note in each.notes:
            say(f"  note: {note}")


@app.command("list")
def list_tasks(as_json: Json = False) -> None:
    """List the tasks."""
    from mulligan.store import open_store

    with open_store() as store:
        rows = [
            task.model_dump(include={"slug", "split", "origin"})
            | {"title": task.title, "failure_mode": task.failure_mode, "draft": task.draft or None}
            | {"conversation": task.source and task.source.conversation}
            | {"criteria": len(task.criteria)}
            for task in store.tasks
        ]
    result(rows)
    if not rows:
        say("There are no tasks yet. Make one with: mulligan tasks make CONVERSATION")
        return
    table(
        ("task", "split", "origin", "criteria", "failure mode"),
        (
            (
                r["slug"],
                r["split"],
                r["origin"],
                "draft" if r["draft"] else r["criteria"],
                r["failure_mode"],
            )
            for r in rows
        ),
    )


@app.command()
def show(slug: str, as_json: Json = False) -> None:
    """Show one task. With --json, as it stands in a benchmark."""
    from mulligan.cli.soundness import print_soundness
    from mulligan.evals.soundness import check_task
    from mulligan.store import open_store

    with open_store() as store:
        task = store.tasks.get(slug)
    result(task)
    print_soundness(check_task(task), draft=task.draft)
    say(f"\n{task.title}\n{task.origin}, {task.split}")
    say(f"{counted(len(task.tools), 'tool')}, {counted(len(task.recording), 'recorded call')}")
    if task.expected:
        say(f"Expected: {task.expected}")
    say("\nThe person says", "bold")
    for number, turn in enumerate(task.person.turns, start=1):
        say(f"  {number}. {shorten(turn, 300)}")
    say("\nCriteria", "bold")
    for criterion in task.criteria:
        say(f"  {criterion.id}: {criterion.claim}")
