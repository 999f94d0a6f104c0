"""Commands that fill the workspace and show what is in it."""

import typer

from mulligan.cli.ingest import conversations, logs, tools

commands = typer.Typer()
commands.command("import")(logs.import_logs)
commands.add_typer(conversations.app, no_args_is_help=True)
commands.add_typer(tools.app, no_args_is_help=True)
commands.add_typer(logs.app, no_args_is_help=True)

_SEE_IDS = "See the ids with: mulligan conversations list"
REMEDIES = {
    "no_such_conversation": _SEE_IDS,
    "ambiguous_conversation": _SEE_IDS,
    "no_tool_setting": "Give --kind, or see --help.",
    "not_a_pull": "It goes with: mulligan import langfuse",
    "unknown_format": "For a format of your own, use --reader module:name",
    "langfuse_ids_only": "Run: mulligan import langfuse",
    "lacks_content": "{advice} To pull them: mulligan import langfuse",
    "lacks_definitions": "Import again with --tools FILE. Until then, schemas are inferred from "
    "the calls.",
    "nothing_to_copy": "The source is the store that MULLIGAN_DATABASE_URL or MULLIGAN_HOME names.",
    "worker_died": "What had finished is saved. Run this again, if need be with --workers 1.",
    "cluster_workers_died": "What had finished is saved. Read the workers' logs, or run this "
    "without --cluster.",
    "not_on_worker": "Install your module on every worker, or leave out --workers and --cluster.",
}
