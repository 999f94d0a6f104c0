"""Commands that fill the workspace and show what is in it."""

import typer

from mulligan.cli.ingest import conversations, logs, tools, workspace

commands = typer.Typer()
commands.command("import")(logs.import_logs)
commands.add_typer(conversations.app, no_args_is_help=True)
commands.add_typer(tools.app, no_args_is_help=True)
commands.add_typer(workspace.app, no_args_is_help=True)

_SEE_IDS = "See the ids with: mulligan conversations list"
REMEDIES = {"no_such_conversation": _SEE_IDS, "ambiguous_conversation": _SEE_IDS}
