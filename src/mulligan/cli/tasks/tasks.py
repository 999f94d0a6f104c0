"""`mulligan tasks`."""

from typing import TYPE_CHECKING, Annotated

import typer

from mulligan.cli.options import Anonymise, Budget, Split
from mulligan.cli.output import Exit, Json, result, say, table, warn
from mulligan.cli.tasks import upkeep, vary
from mulligan.core.errors import MulliganError
from mulligan.core.wording import counted, shorten

if TYPE_CHECKING:
    from mulligan.evals.soundness.check import Soundness
    from mulligan.store import Store
    from mulligan.tasks.make.maker import Made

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
    mode: Annotated[
        str | None, typer.Option(metavar="NAME", help="Pick examples of this failure mode.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, help="With --mode: how many examples.")] = 5,
    from_step: Annotated[
        int | None, typer.Option(metavar="N", help="Give the agent the history before this step.")
    ] = None,
    borrow_days: Annotated[
        float, typer.Option(min=0, metavar="N", help="Borrow lookups from this near; 0 for none.")
    ] = 1,
    model: Annotated[
        str | None, typer.Option(help="Drafts the person, criteria and a corrected reference.")
    ] = None,
    anonymise: Anonymise = False,
    budget: Budget = None,
    as_json: Json = False,
) -> int:
    """Make a task of each conversation, and check it."""
    import asyncio

    from mulligan.settings import load_settings
    from mulligan.tasks.make.maker import Finish, Order, make_tasks
    from mulligan.workspace.transition import open_store

    settings, rows = load_settings(), list[dict[str, object]]()
    with open_store() as store:
        chosen = _chosen(store, conversations or [], finding, mode, limit)
        if len(chosen) > 1 and (slug or finding is not None):
            raise MulliganError("--slug and --finding go with one conversation only.")
        orders = [
            # What the agent should have done instead does not apply where it did well.
            Order(id, its, like, expected if its or not mode else "", slug, split, from_step)
            for id, its in chosen
        ]
        finish = Finish(borrow_days, model or settings.models.drafter, anonymise, budget)
        usage = asyncio.run(
            make_tasks(store, settings, orders, finish, lambda *done: rows.append(_report(*done)))
        )
    result(rows)
    if usage.calls:
        say(f"{counted(usage.calls, 'model call')}, {usage.describe_cost()}.")
    if len(rows) < len(orders):
        warn(f"the budget is spent, with {counted(len(orders) - len(rows), 'task')} not made")
        return Exit.INCOMPLETE
    return Exit.FINE


def _chosen(
    store: "Store", names: list[str], finding: int | None, mode: str | None, limit: int
) -> list[tuple[str, int | None]]:
    """Conversation ids, each with the finding to use."""
    from mulligan.tasks.make.candidates import pick

    if mode is not None:
        if names or finding is not None:
            raise MulliganError("--mode picks its own conversations and findings.")
        return pick(store, mode, limit)
    if not names and finding is None:
        raise MulliganError("name a conversation, a finding with --finding, or a --mode.")
    names = names or [store.findings.get(finding or 0).conversation]
    return list(dict.fromkeys((store.conversations.get(name).id, finding) for name in names))


def _report(made: "Made", soundness: "Soundness") -> dict[str, object]:
    from mulligan.cli.evals.soundness import print_soundness

    task = made.task
    print_soundness(soundness, draft=task.draft)
    for criterion in task.criteria:
        say(f"  {criterion.id}: {shorten(criterion.claim, 160)}")
    for note in [*made.notes, f"it is in the split {task.split}"]:
        say(f"  note: {note}")
    return {
        "slug": task.slug,
        "conversation": made.material.conversation.id,
        "split": task.split,
        "draft": task.draft or None,
        "notes": made.notes,
        **soundness.model_dump(include={"sound", "problems", "warnings"}),
    }


@app.command("list")
def list_tasks(as_json: Json = False) -> None:
    """List the tasks."""
    from mulligan.tasks.export import state_of
    from mulligan.workspace.transition import open_store

    with open_store() as store:
        rows = [
            task.model_dump(include={"slug", "split", "origin"})
            | {"title": task.title, "failure_mode": task.failure_mode, "draft": task.draft or None}
            | {"conversation": task.source and task.source.conversation}
            | {"criteria": len(task.criteria)}
            | {"stale": task.stale or None, "retired": task.retired or None}
            | {"state": state_of(task)}
            for task in store.tasks
        ]
    result(rows)
    if not rows:
        say("There are no tasks yet. Make one with: mulligan tasks make CONVERSATION")
        return
    table(
        ("task", "split", "origin", "criteria", "state", "failure mode"),
        (
            (
                r["slug"],
                r["split"],
                r["origin"],
                r["criteria"],
                r["state"],
                r["failure_mode"],
            )
            for r in rows
        ),
    )


@app.command()
def show(slug: str, as_json: Json = False) -> None:
    """Show one task. With --json, as it stands in a benchmark."""
    from mulligan.cli.evals.soundness import print_soundness
    from mulligan.evals.soundness.check import check_task
    from mulligan.workspace.transition import open_store

    with open_store() as store:
        task = store.tasks.get(slug)
    result(task)
    print_soundness(check_task(task), draft=task.draft)
    say(f"\n{task.title}\n{task.origin}, {task.split}")
    say(f"{counted(len(task.tools), 'tool')}, {counted(len(task.recording), 'recorded call')}")
    for label in ("expected", "stale", "retired"):
        if text := getattr(task, label):
            say(f"{label.capitalize()}: {text}")
    say("\nThe person says", "bold")
    for number, turn in enumerate(task.person.turns, start=1):
        say(f"  {number}. {shorten(turn, 300)}")
    say("\nCriteria", "bold")
    for criterion in task.criteria:
        say(f"  {criterion.id}: {criterion.claim}")


for name, command in upkeep.COMMANDS.items():
    app.command(name)(command)
app.command()(vary.vary)
