"""`mulligan evals`."""

import typer

from mulligan.cli.evals import evals

commands = typer.Typer()
commands.add_typer(evals.app, no_args_is_help=True)

REMEDIES = {
    "run_unfinished": "To finish it, add to the same command: --resume --out {folder}",
    "person_needed": "Have a model play the person, with --person MODEL.",
    "run_needs_judge": "Name one with --judge MODEL.",
    "not_a_run": "Give the folder that `evals run` said it saved.",
    "damaged_run": "Upgrade Mulligan; or remove a damaged trial's file and run with --resume.",
    "run_folder_in_use": "Give another folder with --out.",
    "run_exists": "Carry on with --resume, or give another folder with --out.",
    "cannot_resume": "Start a new run, without --resume.",
}
