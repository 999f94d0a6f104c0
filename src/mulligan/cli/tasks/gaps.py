"""`mulligan tasks gaps` and `mulligan tasks fill`."""

from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mulligan.cli.output import Exit, Json, result, say, table
from mulligan.cli.surroundings import workspace
from mulligan.core.errors import MulliganError
from mulligan.core.wording import counted

if TYPE_CHECKING:
    from mulligan.core.task import Task
    from mulligan.store import Store
    from mulligan.tasks.upkeep.gaps import Filling, Gap

EXPORT_AGAIN = "Benchmark files do not have this yet. Export again: mulligan evals export FILE"


def gaps(
    run: Annotated[
        Path | None, typer.Argument(metavar="[RUN_DIR]", help="Default: the latest run.")
    ] = None,
    as_json: Json = False,
) -> None:
    """List a run's unrecorded lookups, the most wanted first."""
    from mulligan.tasks.upkeep.gaps import AFTER_WRITE

    lookups = [list(group) for _, group in groupby(_gaps_of(run), lambda gap: gap.call.whole)]
    rows: list[dict[str, Any]] = [
        {"tool": same[0].call.tool.name, "arguments": same[0].call.arguments}
        | {"wanted": sum(len(gap.wanted) for gap in same), "tasks": [gap.task for gap in same]}
        | {"after_write": sum(gap.after_write() for gap in same)}
        for same in lookups
    ]
    result(rows)
    if not rows:
        say("The run has no gaps: no lookup went unrecorded.")
        return
    table(
        ("wanted", "after a write", "lookup", "tasks"),
        (
            (row["wanted"], row["after_write"], same[0].summary, ", ".join(row["tasks"]))
            for row, same in zip(rows, lookups, strict=True)
        ),
    )
    if any(row["after_write"] for row in rows):
        say(f"A lookup cannot be filled where {AFTER_WRITE}.")
    if any(row["after_write"] < row["wanted"] for row in rows):
        option = f' --run "{run}"' if run else ""
        say(f"Fill from newer conversations: mulligan tasks fill{option}")
        say(f"Or by hand: mulligan tasks fill SLUG TOOL --arguments JSON --result JSON{option}")


def fill(
    slug: Annotated[str | None, typer.Argument(help="Default: every task with a gap.")] = None,
    tool: Annotated[str | None, typer.Argument(help="Default: each of the run's gaps.")] = None,
    arguments: Annotated[
        str | None, typer.Option(metavar="JSON|@FILE", help="Default: those of the tool's one gap.")
    ] = None,
    given: Annotated[
        str | None, typer.Option("--result", metavar="JSON|@FILE", help="The result, by hand.")
    ] = None,
    error: Annotated[bool, typer.Option("--error", help="That result is an error.")] = False,
    source: Annotated[
        str | None, typer.Option("--from", metavar="CONVERSATION", help="Take it from this one.")
    ] = None,
    run: Annotated[
        Path | None, typer.Option(metavar="RUN_DIR", help="Default: the latest run.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Fill gaps in stored tasks, from newer conversations or by hand."""
    from mulligan.tasks.upkeep.gaps import ALREADY_FILLED, fill_by_hand, named_gap
    from mulligan.workspace.transition import open_store

    if given is not None and source:
        raise MulliganError("give --result or --from, not both.")
    if not tool and (given is not None or arguments is not None):
        raise MulliganError("--result and --arguments go with a task and a tool: fill SLUG TOOL.")
    if error and given is None:
        raise MulliganError("--error goes with --result.")
    if source and not slug:
        raise MulliganError("--from goes with one task: fill SLUG --from CONVERSATION.")
    with open_store() as store:
        task = store.tasks.get(slug) if slug else None
        wanted = [gap for gap in _gaps_of(run, needed=not tool) if slug in (None, gap.task)]
        if task and tool:
            chosen = None if arguments is None else _json(arguments, "--arguments")
            wanted = [named_gap(task, tool, chosen, wanted)]
        if task and given is not None:
            new, filling = fill_by_hand(task, wanted[0], _json(given, "--result"), error=error)
            changes, fillings = [(task, new)], [filling]
        else:
            changes, fillings = _borrow(store, wanted, source)
        store.tasks.replace([(old, new) for old, new in changes if new is not old])
    _report(fillings)
    if fillings and not any(each.entry or each.reason == ALREADY_FILLED for each in fillings):
        raise typer.Exit(Exit.FAILED)


def _borrow(
    store: "Store", wanted: "list[Gap]", source: str | None
) -> "tuple[list[tuple[Task, Task]], list[Filling]]":
    from mulligan.tasks.upkeep.gaps import Filling, fill_from
    from mulligan.tasks.upkeep.timeline import Timeline

    timeline = Timeline(store.conversations if wanted and not source else ())
    changes, fillings = [], []
    for slug in dict.fromkeys(gap.task for gap in wanted):
        own = [gap for gap in wanted if gap.task == slug]
        if (task := store.tasks.find(slug)) is None:
            reason = "the task is not in this workspace; bring it in with `tasks import`"
            fillings += [Filling(gap, reason=reason) for gap in own]
            continue
        tools = {gap.call.tool.name for gap in own}
        ids = [source] if source else [s.id for s in timeline.newer(task) if s.tried & tools]
        new, done = fill_from(task, own, map(store.conversations.get, ids), named=bool(source))
        changes.append((task, new))
        fillings += done
    return changes, fillings


def _report(fillings: "list[Filling]") -> None:
    rows = []
    for each in fillings:
        gap, entry = each.gap, each.entry
        rows.append(
            {"task": gap.task, "tool": gap.call.tool.name, "arguments": gap.call.arguments}
            | {"filled": bool(entry), "origin": entry and entry.origin}
            | {"conversation": (entry and entry.conversation) or None}
            | {"reason": each.reason or None}
        )
        if entry:
            origin = f"from {entry.conversation}" if entry.conversation else "by hand"
            say(f"FILLED {gap.task}: {gap.summary}, {origin}", "green")
        else:
            say(f"NOT FILLED {gap.task}: {gap.summary}: {each.reason}", "yellow")
    result(rows)
    filled = sum(bool(each.entry) for each in fillings)
    say(f"Filled {filled} of {counted(len(fillings), 'gap')}.")
    if filled:
        say(EXPORT_AGAIN)


def _gaps_of(run: Path | None, *, needed: bool = True) -> "list[Gap]":
    from mulligan.evals.run.folder import RunFolder
    from mulligan.tasks.upkeep.gaps import find_gaps

    try:
        folder = RunFolder(run) if run else RunFolder.latest(workspace().path)
    except MulliganError:
        if needed:
            raise
        return []
    trials = folder.load().trials
    return find_gaps(folder.tasks(), trials)


def _json(text: str, option: str) -> Any:
    from mulligan.core.jsontext import loads
    from mulligan.files import read_json

    if text.startswith("@"):
        return read_json(Path(text[1:]))
    try:
        return loads(text)
    except ValueError as error:
        raise MulliganError(
            f"{option} is not valid JSON: {error}.",
            advice="Put plain text in double quotes, or name a file as @FILE.",
        ) from None
