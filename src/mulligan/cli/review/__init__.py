"""Commands on findings, failure modes and labels."""

import typer

from mulligan.cli.review import findings, review

commands = typer.Typer()
commands.command("review")(review.review)
commands.add_typer(findings.app, no_args_is_help=True)

REMEDIES: dict[str, str] = {}
