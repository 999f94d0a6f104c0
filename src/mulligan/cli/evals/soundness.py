"""`mulligan evals check`."""

from typing import TYPE_CHECKING

from mulligan.cli.options import BenchmarkFile, Budget, Judge, OnlyTasks
from mulligan.cli.output import Json, result, say
from mulligan.cli.surroundings import workspace
from mulligan.core.wording import counted

if TYPE_CHECKING:
    from mulligan.workspace.evals import Soundness


def check(
    file: BenchmarkFile,
    task: OnlyTasks = None,
    judge: Judge = None,
    budget: Budget = None,
    as_json: Json = False,
) -> int:
    """Check that each task grades its references as expected, and fails an idle agent."""
    checkup = workspace().evals.check(file, tasks=task or (), judge=judge, budget=budget)
    result(checkup)
    for soundness in checkup.tasks:
        print_soundness(soundness)
    sound, usage = sum(soundness.sound for soundness in checkup.tasks), checkup.usage
    cost = f" Judge: {counted(usage.calls, 'call')}, {usage.describe_cost()}." * bool(usage.calls)
    say(f"\n{sound} of {counted(len(checkup.tasks), 'task')} sound.{cost}")
    return checkup.exit_code


def print_soundness(soundness: "Soundness", *, draft: str = "") -> None:
    if draft:
        say(f"DRAFT {soundness.task}", "yellow")
        say(f"  {draft}")
        return
    label, style = ("SOUND", "green") if soundness.sound else ("UNSOUND", "red")
    if soundness.undecided:
        label, style = "UNCHECKED", "yellow"
    say(f"{label} {soundness.task}", style)
    for reference in soundness.references:
        reward = "" if reference.reward is None else f", reward {reference.reward:.2f}"
        failed = f"; failed: {', '.join(reference.failed)}" if reference.failed else ""
        say(f"  reference {reference.label}: {reference.status}{reward}{failed}")
    for problem in soundness.problems:
        say(f"  problem: {problem}", "red")
    for disagreement in soundness.disagreements:
        say(f"  judge: {disagreement}", "yellow")
    for warning in soundness.warnings:
        say(f"  warning: {warning}", "yellow")
