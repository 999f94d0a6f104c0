"""`mulligan evals`."""

import typer

from mulligan.cli.evals import gate, runs, soundness
from mulligan.cli.tasks.export import export

app = typer.Typer(name="evals", help="Export, check and run benchmarks.")
for command in (export, soundness.check, *runs.COMMANDS, gate.compare, gate.accept, gate.report):
    app.command()(command)
commands = typer.Typer()
commands.add_typer(app, no_args_is_help=True)

REMEDIES = {
    "run_unfinished": "To finish it, add to the same command: --resume --out {folder}",
    "person_needed": "Have a model play the person, with --person MODEL.",
    "run_needs_judge": "Name one with --judge MODEL.",
    "not_a_run": "Give the folder that `evals run` said it saved.",
    "damaged_run": "Upgrade Mulligan; or remove a damaged trial's file and run with --resume.",
    "run_folder_in_use": "Give another folder with --out.",
    "run_exists": "Carry on with --resume, or give another folder with --out.",
    "cannot_resume": "Start a new run, without --resume.",
    "invalid_benchmark": "Correct the file, then run: mulligan evals check {path}",
    "no_such_recorded_agent": "Write recorded:FILE#ID, with a file from: "
    "mulligan conversations export",
    "not_a_baseline": "Give a run's folder, or a file written by: mulligan evals accept DIR FILE",
    "baseline_of_several": "Make a baseline of one: mulligan evals accept DIR FILE --agent NAME",
    "one_baseline": "Give one, as in: mulligan evals report RUN --baseline BASE",
    "run_incomplete": "Finish it with `evals run --resume`, or accept it with --allow-incomplete.",
    "baseline_outdated": "If that is meant, make a new baseline with `evals accept`.",
    "now_passing": "Guard that with `evals accept`.",
    "turns_unknown": "A run saved with no counts of turns needs `evals regrade`.",
}
