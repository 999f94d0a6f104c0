"""Commands that score a corpus, and measure who scored it."""

import typer

from mulligan.cli.annotate import annotate, annotators, labels

commands = typer.Typer()
commands.command("annotate")(annotate.annotate)
commands.add_typer(labels.app, no_args_is_help=True)
commands.add_typer(annotators.app, no_args_is_help=True)

REMEDIES: dict[str, str] = {}
