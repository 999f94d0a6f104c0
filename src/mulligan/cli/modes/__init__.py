"""`mulligan modes`."""

import typer

from mulligan.cli.modes import modes

commands = typer.Typer()
commands.add_typer(modes.app, no_args_is_help=True)

REMEDIES: dict[str, str] = {}
