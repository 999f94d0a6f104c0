"""The command line: a thin door onto the stages. Heavy imports happen inside each command."""

import gc
import sys
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout
from typing import TextIO, cast

import typer

from mulligan.cli import demo, doctor, serve
from mulligan.cli.annotate import annotate, annotators
from mulligan.cli.diagnose import diagnose
from mulligan.cli.evals import evals
from mulligan.cli.ingest import conversations, logs, tools, workspace
from mulligan.cli.output import Exit, Output
from mulligan.cli.review import findings, labels, modes, review
from mulligan.cli.surroundings import Outlet, terminating_gently
from mulligan.cli.tasks import tasks
from mulligan.core.errors import MulliganError

app = typer.Typer(
    help="Turn an agent's production failures into a regression gate. Start with: mulligan demo",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("demo")(demo.demo)
app.command("import")(logs.import_logs)
app.command("review")(review.review)
app.command("annotate")(annotate.annotate)
app.command("serve")(serve.serve)
app.command("doctor")(doctor.doctor)
app.callback()(doctor.top_options)
for group in (conversations, tools, findings, modes, labels, annotators, tasks, evals, diagnose):
    app.add_typer(group.app, no_args_is_help=True)
app.add_typer(workspace.app, no_args_is_help=True)


def run(arguments: Sequence[str]) -> int:
    """Run one command, and give its exit code."""
    as_json = "--json" in arguments
    stdout, stderr = Outlet(sys.stdout), cast(TextIO, Outlet(sys.stderr))
    output = Output(cast(TextIO, stdout), as_json=as_json)
    with (
        output.installed(),
        redirect_stderr(stderr),
        # With --json, whatever else is printed, an agent's own prints included, goes to stderr.
        redirect_stdout(stderr if as_json else output.stdout),
        terminating_gently() as terminated,
    ):
        code = _attempt(arguments, output)
        if code == Exit.INTERRUPTED:
            output.error("stopped. What had finished is saved.")
            return Exit.TERMINATED if terminated.is_set() else code
        stdout.flush()
        if stdout.fault:
            output.error(_refusal(stdout.fault, "standard output"))
            return code or Exit.UNUSABLE
    return code


def _attempt(arguments: Sequence[str], output: Output) -> int:
    try:
        code = app(list(arguments), prog_name="mulligan", standalone_mode=False)
        return code if isinstance(code, int) else Exit.FINE
    except MulliganError as error:
        output.error(str(error))
    except OSError as error:
        output.error(_refusal(error))
    except typer.TyperException as error:
        output.error(_usage_problem(error))
    except (KeyboardInterrupt, typer.Abort):
        return Exit.INTERRUPTED
    return Exit.UNUSABLE


def _refusal(error: OSError, where: str = "") -> str:
    from mulligan.files import file_error

    return str(file_error(error, where))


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
