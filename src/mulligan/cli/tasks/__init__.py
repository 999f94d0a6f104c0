"""`mulligan tasks`."""

import typer

from mulligan.cli.tasks import tasks

commands = typer.Typer()
commands.add_typer(tasks.app, no_args_is_help=True)

REMEDIES: dict[str, str] = {}
