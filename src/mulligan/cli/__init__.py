"""The command line: a thin door onto the stages. Heavy imports happen inside each command."""

import gc
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout

import typer

from mulligan.cli import (
    annotate,
    annotators,
    conversations,
    demo,
    diagnose,
    evals,
    findings,
    importing,
    labels,
    modes,
    review,
    serve,
    tasks,
    tools,
)
from mulligan.cli.output import Exit, Output
from mulligan.core.errors import MulliganError

app = typer.Typer(
    help="Turn an agent's production failures into a regression gate. Start with: mulligan demo",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("demo")(demo.demo)
app.command("import")(importing.import_logs)
app.command("review")(review.review)
app.command("annotate")(annotate.annotate)
app.command("serve")(serve.serve)
for group in (conversations, tools, findings, modes, labels, annotators, tasks, evals, diagnose):
    app.add_typer(group.app, no_args_is_help=True)


def run(arguments: Sequence[str]) -> int:
    """Run one command, and give its exit code."""
    as_json = "--json" in arguments
    output = Output(sys.stdout, as_json=as_json)
    try:
        # With --json, whatever else is printed, an agent's own prints included, goes to stderr.
        with output.installed(), redirect_stdout(sys.stderr if as_json else sys.stdout):
            code = app(list(arguments), prog_name="mulligan", standalone_mode=False)
        return code if isinstance(code, int) else Exit.FINE
    except MulliganError as error:
        output.error(str(error))
    except typer.TyperException as error:
        output.error(_usage_problem(error))
    except (KeyboardInterrupt, typer.Abort):
        output.error("stopped. What had finished is saved.")
        return Exit.INTERRUPTED
    return Exit.UNUSABLE


def _usage_problem(error: typer.TyperException) -> str:
    context = getattr(error, "ctx", None)
    message = error.format_message()
    if context is None or message.startswith("Usage:"):
        return message
    return f"{message}\nSee: {context.command_path} --help"


def main(arguments: Sequence[str] | None = None) -> None:
    # Parsed JSON is many objects and no cycles, so the usual frequent collections find nothing.
    gc.set_threshold(50_000)
    sys.exit(run(sys.argv[1:] if arguments is None else arguments))
