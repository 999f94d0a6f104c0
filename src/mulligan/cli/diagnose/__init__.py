"""`mulligan diagnose`."""

import typer

from mulligan.cli.diagnose import actions, studies

app = typer.Typer(name="diagnose", help="See when a score misleads.")
app.add_typer(actions.audit, no_args_is_help=True)
for command in (
    actions.actions,
    studies.efficiency,
    studies.robustness,
    studies.rules,
    studies.probe,
):
    app.command()(command)

commands = typer.Typer()
commands.add_typer(app, no_args_is_help=True)

_SEE_THE_IDS = "See the ids with: mulligan diagnose rules --pool FILE --list"
REMEDIES = {
    "bfcl_data_needed": "Give --data the folder with BFCL's tasks and possible_answer/ "
    "(berkeley-function-call-leaderboard/bfcl_eval/data in the gorilla repository).",
    "classifier_needed": "To have a model read them, use --classifier MODEL.",
    "no_perturbation": "Try another --channel, or other tasks.",
    "no_shared_task": "Choose fewer with --model.",
    "no_task_names_rules": f'Add "rules": ["an-id", …] to some. {_SEE_THE_IDS}',
    "not_an_audit_sheet": "Make one with: mulligan diagnose audit export FILE",
    "not_contacted": "Try it with --connect.",
    "nothing_to_audit": "Run: mulligan import PATH, or give --from.",
    "unknown_rule": _SEE_THE_IDS,
    "unusable_probe": "Save it again with: mulligan diagnose probe --save FILE",
    "unwritable_workspace": "Set MULLIGAN_HOME to one that can.",
}
