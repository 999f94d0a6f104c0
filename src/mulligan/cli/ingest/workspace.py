"""`mulligan workspace`."""

from typing import Annotated

import typer

from mulligan.cli.output import Json, progress, result, say
from mulligan.core.wording import counted, listed

app = typer.Typer(name="workspace", help="Move the store between SQLite and PostgreSQL.")


@app.command()
def copy(
    target: Annotated[
        str,
        typer.Argument(metavar="TARGET", help="An empty database's URL, or a workspace's folder."),
    ],
    as_json: Json = False,
) -> None:
    """Copy this workspace's store: all of it, or nothing. Runs and the cache stay here."""
    from pathlib import Path

    from mulligan.store.backends.places import named_place
    from mulligan.store.copy import copy_store
    from mulligan.workspace.transition import open_database

    place = named_place(target)
    with open_database() as source, progress(lambda: "Copying"):
        name, rows = copy_store(source, place)
    result({"source": source.backend.name, "target": name, "rows": rows})
    main = (counted(rows[f"{noun}s"], noun) for noun in ("conversation", "finding", "task"))
    say(f"Copied {listed(main)} to {name}: {counted(sum(rows.values()), 'row')} in all.")
    if isinstance(place, Path):
        say(f"To use the copy, unset MULLIGAN_DATABASE_URL and set MULLIGAN_HOME to {place.parent}")
    else:
        say("To use the copy, set MULLIGAN_DATABASE_URL to its URL.")
