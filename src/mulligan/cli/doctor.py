"""`mulligan doctor` and `mulligan --version`."""

from typing import Annotated

import typer

from mulligan.cli.output import Exit, Json, result, say
from mulligan.core.wording import counted

_STYLES = {"ok": "", "note": "yellow", "broken": "bold red"}


def doctor(
    connect: Annotated[
        bool,
        typer.Option(
            "--connect", help="Also contact the database and each model, for a few tokens at most."
        ),
    ] = False,
    as_json: Json = False,
) -> int:
    """Check the settings, store, keys and extras. It changes nothing."""
    from mulligan.health import examine

    say(f"mulligan {_version()}", "bold")
    states = []
    for subject, state in examine(connect=connect):
        states.append({"subject": subject, **state._asdict()})
        lines = f"{subject}: {state.detail}\n{state.advice}".strip().replace("\n", f"\n{'':8}")
        say(f"{state.status:8}{lines}", _STYLES[state.status])
    broken = sum(state["status"] == "broken" for state in states)
    result({"version": _version(), "broken": broken, "states": states})
    say(f"{counted(broken, 'thing')} to mend." if broken else "Nothing is broken.")
    return Exit.FAILED if broken else Exit.FINE


def _show_version(context: typer.Context, asked: bool) -> None:
    if asked and not context.resilient_parsing:
        say(f"mulligan {_version()}")
        result({"version": _version()})
        raise typer.Exit


def top_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def _version() -> str:
    from importlib.metadata import version

    return version("mulligan")
