"""`mulligan evals`."""

import typer

from mulligan.cli.evals import evals

commands = typer.Typer()
commands.add_typer(evals.app, no_args_is_help=True)

REMEDIES: dict[str, str] = {}
