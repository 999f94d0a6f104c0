"""`mulligan modes`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from mulligan.cli.modes.discover import discover
from mulligan.cli.modes.queue import Name, confirm, queue
from mulligan.cli.modes.rates import Annotator, rate_fields, show_rates
from mulligan.cli.output import Json, result, say, table
from mulligan.core.errors import MulliganError
from mulligan.core.wording import counted, listed, shorten

app = typer.Typer(name="modes", help="Failure modes, and the company's decision on each.")

_DECISIONS = {"fix": "Yes, fix it", "fine": "No, this is fine", None: "undecided"}


@app.command("list")
def list_modes(
    retired: Annotated[bool, typer.Option("--all", help="Retired modes too.")] = False,
    annotator: Annotator = None,
    by: Annotated[
        Literal["day", "week", "month", "version", "tag"] | None,
        typer.Option(help="Also give the rates of each such group."),
    ] = None,
    as_json: Json = False,
) -> None:
    """List failure modes, the commonest first, with their rates where those are known."""
    from mulligan.annotate.rates import rates
    from mulligan.workspace.transition import open_store

    with open_store() as store:
        modes = [each for each in store.modes.counted() if retired or not each.mode.retired]
        total = store.conversations.count()
        found = rates(store, annotator, by)
    result(
        [
            dict(m.mode)
            | {"findings": m.findings, "conversations": m.conversations}
            | rate_fields(found, m.mode.name, grouped=by is not None)
            for m in modes
        ]
    )
    if not modes:
        say("There are no failure modes yet. Look for some with: mulligan review")
        return
    table(
        ("failure mode", "category", "findings", "conversations", "decision"),
        (
            (
                m.mode.name + " (proposed)" * m.mode.proposed + " (retired)" * m.mode.retired,
                shorten(m.mode.category, 30),
                m.findings,
                f"{m.conversations:,} of {total:,}",
                _DECISIONS[m.mode.decision],
            )
            for m in modes
        ),
    )
    show_rates(found, [m.mode.name for m in modes], by)


@app.command()
def show(name: Name, as_json: Json = False) -> None:
    """Show a mode's definition, exclusions, examples and decision."""
    from mulligan.workspace.transition import open_store

    with open_store() as store:
        mode = store.modes.get(name)
    result(mode)
    say(mode.name, "bold")
    facts = {
        "Category": mode.category,
        "Definition": mode.definition,
        "Not this": mode.exclusions,
        "Decision": _DECISIONS[mode.decision],
        "Note": mode.note,
    }
    for label, text in [*facts.items(), *(("Example", example) for example in mode.examples)]:
        if text:
            say(f"{label}: {text}")


app.command()(discover)
app.command()(queue)
app.command()(confirm)


@app.command()
def decide(
    name: Name,
    fix: Annotated[bool, typer.Option("--fix/--no-fix", help="Is it a mistake to fix?")],
    note: Annotated[str | None, typer.Option(help="Why, for whoever fixes it.")] = None,
    as_json: Json = False,
) -> None:
    """Record "Yes, fix it", or "No, this is fine", after which reviews stop raising it."""
    from mulligan.workspace.transition import open_store

    with open_store() as store:
        store.modes.decide(name, "fix" if fix else "fine", note)
        mode = store.modes.get(name)
    result(mode)
    say(f"{mode.name}: {_DECISIONS[mode.decision]}.")


@app.command()
def edit(
    name: Name,
    new_name: Annotated[str | None, typer.Option("--name", help="Rename it.")] = None,
    category: Annotated[str | None, typer.Option()] = None,
    definition: Annotated[str | None, typer.Option()] = None,
    exclusions: Annotated[str | None, typer.Option(help="What looks like it and is not.")] = None,
    example: Annotated[
        list[str] | None, typer.Option(help="Repeatable; replaces them all.")
    ] = None,
    note: Annotated[str | None, typer.Option()] = None,
    as_json: Json = False,
) -> None:
    """Rename or redefine a mode. Its findings and decision stay with it."""
    from mulligan.workspace.transition import open_store

    fields = {"name": new_name, "category": category, "definition": definition}
    fields |= {"exclusions": exclusions, "note": note}
    given = {key: v for key, v in (fields | {"examples": example}).items() if v is not None}
    if not given:
        raise MulliganError("there is nothing to change.", advice="See: mulligan modes edit --help")
    with open_store() as store, store.modes.editing() as modes:
        mode = modes.change(name, **given)
    result(mode)
    say(f"{mode.name}: changed {listed(given)}.")


@app.command()
def merge(
    names: Annotated[list[str], typer.Argument(metavar="NAME...")],
    into: Annotated[
        str | None, typer.Option(metavar="NAME", help="Known or new. Default: the last NAME.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Join modes into one, with all their findings and notes."""
    from mulligan.workspace.transition import open_store

    target = names[-1] if into is None else into
    if set(names) == {target}:
        raise MulliganError("name at least two modes, or give --into.")
    with open_store() as store, store.modes.editing() as modes:
        if into is not None and not modes.find(into):
            modes.change(names[0], name=into)
        for name in names:
            mode = modes.merge(name, target)
    result(mode)
    say(f"Merged into {mode.name}.")


@app.command()
def split(
    name: Name,
    into: Annotated[str, typer.Option(metavar="NAME", help="The new mode.")],
    finding: Annotated[list[int], typer.Option(metavar="ID", help="One to move. Repeatable.")],
    definition: Annotated[str, typer.Option()] = "",
    as_json: Json = False,
) -> None:
    """Move some findings to a new mode, which starts with the old one's decision and note."""
    from mulligan.workspace.transition import open_store

    with open_store() as store:
        own = {each.id for each in store.findings.listed(mode=name, dismissed=True)}
        if strays := [id for id in finding if id not in own]:
            raise MulliganError(
                f'finding {listed(strays)} is not of the mode "{name}".',
                advice="See its findings with: mulligan findings list --mode NAME",
            )
        with store.modes.editing() as modes:
            mode = modes.split(name, into, definition, dict.fromkeys(finding))
    result(mode)
    say(f"Moved {counted(len(set(finding)), 'finding')} to {mode.name}.")


@app.command()
def retire(
    name: Name,
    undo: Annotated[bool, typer.Option("--undo", help="Bring it back.")] = False,
    as_json: Json = False,
) -> None:
    """Stop raising a mode, and leave it out of later taxonomies. Its findings are kept."""
    from mulligan.workspace.transition import open_store

    with open_store() as store, store.modes.editing() as modes:
        mode = modes.change(name, retired=not undo)
    result(mode)
    say(f"{mode.name} is {'back in use' if undo else 'retired'}.")


@app.command()
def freeze(as_json: Json = False) -> None:
    """Give the modes as they stand a version number, for scores to refer to."""
    from mulligan.workspace.transition import open_store

    with open_store() as store:
        taxonomy, is_new = store.modes.freeze()
    result({"version": taxonomy.version, "new": is_new, "modes": list(taxonomy.modes.values())})
    state = "Frozen as" if is_new else "Nothing has changed since"
    say(f"{state} version {taxonomy.version}, with {counted(len(taxonomy.modes), 'failure mode')}.")


@app.command()
def export(
    file: Path,
    version: Annotated[int | None, typer.Option(min=1, max=10**9, help="A frozen one.")] = None,
    as_json: Json = False,
) -> None:
    """Write the modes to a JSON file, to edit or to share."""
    from mulligan.review.taxonomy_file import export_modes
    from mulligan.workspace.transition import open_store

    with open_store() as store:
        modes = [each.mode for each in store.modes.counted()]
        if version is not None:
            if (taxonomy := store.modes.taxonomy(version)) is None:
                raise MulliganError(f"there is no version {version}.")
            modes = list(taxonomy.modes.values())
    written = export_modes(modes, file)
    result({"file": file, "modes": written})
    say(f"Wrote {counted(written, 'failure mode')} to {file}.")


@app.command("import")
def import_file(file: Path, as_json: Json = False) -> None:
    """Add and change modes from a file. Those that it leaves out stay as they are."""
    from mulligan.review.taxonomy_file import import_modes
    from mulligan.workspace.transition import open_store

    with open_store(create=True) as store:
        changes = import_modes(store, file)
    result(changes)
    say(f"Added {counted(len(changes.added), 'failure mode')} and changed {len(changes.changed)}.")
    if changes.not_in_file:
        say(f"Not in the file, and left as they are: {listed(changes.not_in_file)}.")
