"""`mulligan modes`."""

from typing import Annotated

import typer

from mulligan.cli.output import Json, result, say, table

app = typer.Typer(name="modes", help="Failure modes, and the company's decision on each.")

_DECISIONS = {"fix": "Yes, fix it", "fine": "No, this is fine", None: "undecided"}


@app.command("list")
def list_modes(as_json: Json = False) -> None:
    """List failure modes, the commonest first."""
    from mulligan.store import open_store

    with open_store() as store:
        modes, total = store.modes.counted(), store.conversations.count()
    result(
        [dict(m.mode) | {"findings": m.findings, "conversations": m.conversations} for m in modes]
    )
    if not modes:
        say("There are no failure modes yet. Look for some with: mulligan review")
        return
    table(
        ("failure mode", "findings", "conversations", "decision", "note"),
        (
            (
                m.mode.name,
                m.findings,
                f"{m.conversations:,} of {total:,}",
                _DECISIONS[m.mode.decision],
                m.mode.note,
            )
            for m in modes
        ),
    )


@app.command()
def decide(
    name: str,
    fix: Annotated[bool, typer.Option("--fix/--no-fix", help="Is it a mistake to fix?")],
    note: Annotated[str | None, typer.Option(help="Why, for whoever fixes it.")] = None,
    as_json: Json = False,
) -> None:
    """Record "Yes, fix it" or "No, this is fine"."""
    from mulligan.store import open_store

    with open_store() as store:
        store.modes.decide(name, "fix" if fix else "fine", note)
        mode = store.modes.find(name)
    assert mode
    result(mode)
    say(f"{mode.name}: {_DECISIONS[mode.decision]}.")
