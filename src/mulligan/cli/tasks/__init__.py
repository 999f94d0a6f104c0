"""`mulligan tasks`."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from mulligan.cli.options import Anonymise, Budget, Split
from mulligan.cli.output import Json, following, result, say, table, warn, worded
from mulligan.cli.surroundings import workspace
from mulligan.cli.tasks import export, upkeep
from mulligan.core.wording import counted, shorten

if TYPE_CHECKING:
    from mulligan.workspace.tasks import MadeTask

app = typer.Typer(name="tasks", help="Turn conversations into replayable, graded tasks.")
commands = typer.Typer()
commands.add_typer(app, no_args_is_help=True)

REMEDIES = {
    "nothing_to_make": "Name one, a finding with --finding, or a --mode.",
    "finding_chosen": "--finding picks another.",
    "task_kept": "--replace discards that, and another --slug makes a second task.",
    "no_tasks": "See them with `mulligan tasks list`; make one with `mulligan tasks make`.",
    "export_loses_tasks": 'Keep them with: mulligan tasks import "{path}"\n'
    "Or export to another file, or discard them with --replace.",
    "unreadable_benchmark": 'See why with: mulligan evals check "{path}"\n'
    "Or discard it with --replace.",
    "import_loses_edits": "Make the file's change with `mulligan tasks edit` and export with "
    "--replace, or take the file's version with --replace.",
    "edit_kept": '{how}: mulligan tasks edit {slug} --resume "{path}"',
    "nothing_to_rename": "See a task's tools with: mulligan tasks show SLUG --json",
    "which_call": "See the calls that were wanted with: mulligan tasks gaps",
    "fill_which": "Run: mulligan tasks fill SLUG --from CONVERSATION",
    "task_not_imported": "Bring it in with `tasks import`.",
    "result_is_recorded": "See `tasks edit`.",
    "takes_no_data": "Give a --result by hand.",
    "may_be_anothers": "If it is not, give --from {conversation}",
}

Replace = Annotated[
    bool, typer.Option("--replace", help="Replace even a task that was edited or retired.")
]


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
    replace: Replace = False,
    budget: Budget = None,
    as_json: Json = False,
) -> int:
    """Make a task of each conversation, and check it."""
    with following(_print_made) as progress:
        made = workspace().tasks.make(
            *conversations or (),
            finding=finding,
            like=like,
            expected=expected,
            slug=slug,
            split=split,
            mode=mode,
            limit=limit,
            from_step=from_step,
            borrow_days=borrow_days,
            model=model,
            anonymise=anonymise,
            replace=replace,
            budget=budget,
            progress=progress,
        )
    result(made)
    if made.usage.calls:
        say(f"{counted(made.usage.calls, 'model call')}, {made.usage.describe_cost()}.")
    if made.not_made:
        warn(f"the budget is spent, with {counted(made.not_made, 'task')} not made")
    return made.exit_code


def _print_made(made: "MadeTask") -> None:
    if made.outcome == "kept":
        say(f"KEPT {made.slug}\n  {worded(made.notes[0])}", "yellow")
        return
    upkeep.print_check(made.soundness, made.task)
    for criterion in made.task.criteria:
        say(f"  {criterion.id}: {shorten(criterion.claim, 160)}")
    for note in [*map(worded, made.notes), f"it is in the split {made.split}"]:
        say(f"  note: {note}")
    if made.outcome == "replaced":
        say("  note: it replaced the earlier task of this name")


@app.command("list")
def list_tasks(as_json: Json = False) -> None:
    """List the tasks."""
    tasks = workspace().tasks.list()
    result(tasks)
    if not tasks:
        say("There are no tasks yet. Make one with: mulligan tasks make CONVERSATION")
        return
    table(
        ("task", "split", "origin", "criteria", "state", "failure mode"),
        ((t.slug, t.split, t.origin, t.criteria, t.state, t.failure_mode) for t in tasks),
    )


@app.command()
def show(slug: str, as_json: Json = False) -> None:
    """Show one task. With --json, as it stands in a benchmark."""
    task = workspace().tasks.show(slug)
    result(task)
    upkeep.print_check(workspace().tasks.soundness(task), task)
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


app.command()(upkeep.gaps)
app.command()(upkeep.fill)
app.command()(upkeep.edit)
app.command("import")(export.import_tasks)
app.command()(upkeep.refresh)
app.command()(upkeep.retire)


@app.command()
def vary(
    slugs: Annotated[list[str] | None, typer.Argument(metavar="[SLUG]...")] = None,
    withhold: Annotated[
        Literal["tool", "fact"] | None, typer.Option(help="Default: both kinds.")
    ] = None,
    replace: Replace = False,
    as_json: Json = False,
) -> None:
    """Derive variants in which the agent should refuse (no tool) or ask (a missing fact)."""
    results = workspace().tasks.vary(*slugs or (), withhold=withhold, replace=replace)
    result(results)
    for varied in results:
        made = varied.variants
        say(f"{varied.task}: {counted(len(made), 'variant')}", "green" if made else "yellow")
        for it in made:
            say(f"  {it.slug}: should {it.gold} at turn {it.turn}, without {it.withheld}")
        for slug in varied.kept:
            say(f"  kept {slug}, which may hold edits; --replace discards them")
        for reason in varied.skipped:
            say(f"  skipped: {reason}")
        for slug in varied.retired:
            say(f"  retired {slug}, which the task no longer gives")
    total = sum(len(varied.variants) for varied in results)
    say(f"Stored {counted(total, 'variant')} of {counted(len(results), 'task')}.")
    if not results:
        say("Make tasks first, with: mulligan tasks make CONVERSATION")
    if any(varied.variants or varied.retired for varied in results):
        say(upkeep.EXPORT_AGAIN)
