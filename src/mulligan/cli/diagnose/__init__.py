"""`mulligan diagnose`."""

import typer

from mulligan.cli.diagnose import diagnose

commands = typer.Typer()
commands.add_typer(diagnose.app, no_args_is_help=True)

REMEDIES = {
    "not_contacted": "Try it with --connect.",
    "unwritable_workspace": "Set MULLIGAN_HOME to one that can.",
}
