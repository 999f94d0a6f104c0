"""The command line: a thin door onto the workspace. Heavy imports happen inside each command."""

import gc
import sys
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout
from typing import TYPE_CHECKING, TextIO, cast

import typer

from mulligan import plugins
from mulligan.cli import (
    annotate,
    demo,
    diagnose,
    doctor,
    evals,
    findings,
    ingest,
    modes,
    review,
    rules,
    serve,
    status,
    tasks,
)
from mulligan.cli.crashes import crash, crashes_of_threads, print_traceback
from mulligan.cli.output import Exit, Output, plain_warnings
from mulligan.cli.surroundings import Outlet, terminating_gently, working_in
from mulligan.core.errors import MulliganError

if TYPE_CHECKING:
    from mulligan.workspace import Workspace

_GROUPS = (ingest, review, findings, rules, modes, annotate, tasks, evals, diagnose)
REMEDIES = {code: remedy for group in _GROUPS for code, remedy in group.REMEDIES.items()}

app = typer.Typer(
    help="Turn an agent's production failures into a regression gate. Start with: mulligan demo",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("demo")(demo.demo)
app.command("status")(status.status)
app.command("serve")(serve.serve)
app.command("mcp")(serve.mcp)
app.command("doctor")(doctor.doctor)
for group in _GROUPS:
    app.add_typer(group.commands)
app.callback()(doctor.top_options)


def run(arguments: Sequence[str], workspace: "Workspace | None" = None) -> int:
    """Run one command, and give its exit code."""
    as_json = "--json" in arguments
    stdout, stderr = Outlet(sys.stdout), cast(TextIO, Outlet(sys.stderr))
    output = Output(cast(TextIO, stdout), as_json=as_json, remedies=REMEDIES)
    with (
        output.installed(),
        working_in(workspace),
        redirect_stderr(stderr),
        # With --json, whatever else is printed, an agent's own prints included, goes to stderr.
        redirect_stdout(stderr if as_json else output.stdout),
        plain_warnings(),
        terminating_gently() as terminated,
        crashes_of_threads() as crashes,
    ):
        code = _attempt(arguments, output)
        if code == Exit.INTERRUPTED:
            output.error(MulliganError("stopped. What had finished is saved.", code="stopped"))
            return Exit.TERMINATED if terminated.is_set() else code
        if crashes:
            output.error(crash(crashes[0]))
            return Exit.UNUSABLE
        stdout.flush()
        if stdout.fault:
            output.error(_refusal(stdout.fault, "standard output"))
            return code or Exit.UNUSABLE
    return code


def _attempt(arguments: Sequence[str], output: Output) -> int:
    try:
        return _invoke(arguments)
    except MulliganError as error:
        output.error(error)
    except OSError as error:
        output.error(_refusal(error))
    except typer.TyperException as error:
        output.error(_usage_problem(error))
    except (KeyboardInterrupt, typer.Abort):
        return Exit.INTERRUPTED
    except BaseException as error:  # A cancelled task and a Rust library's panic are no Exception.
        print_traceback(error)
        output.error(crash(error))
    return Exit.UNUSABLE


def _invoke(arguments: Sequence[str]) -> int:
    """Typer takes any EOFError for the user's Ctrl+D, and exits 1 on any broken pipe."""
    try:
        # The demo runs other commands, with `obj`.
        code = app(list(arguments), prog_name="mulligan", standalone_mode=False, obj=run)
    except (typer.Abort, SystemExit) as ending:
        if isinstance(cause := ending.__context__, EOFError | BrokenPipeError):
            raise cause from None
        if isinstance(ending, SystemExit) and not ending.code:  # The shell's completion ends so.
            return Exit.FINE
        raise
    return code if isinstance(code, int) else Exit.FINE


def _refusal(error: OSError, where: str = "") -> MulliganError:
    from mulligan.files import file_error

    return file_error(error, where)


def _usage_problem(error: typer.TyperException) -> MulliganError:
    context, message = getattr(error, "ctx", None), error.format_message()
    if message.startswith("Usage:"):
        return MulliganError(message, code="help")
    advice = f"See: {context.command_path} --help" if context else ""
    return MulliganError(message, advice=advice, code="usage")


def main(arguments: Sequence[str] | None = None) -> None:
    # Parsed JSON is many objects and no cycles, so the usual frequent collections find nothing.
    gc.set_threshold(50_000)
    code = run(sys.argv[1:] if arguments is None else arguments)
    plugins.exit_quickly()
    sys.exit(code)
