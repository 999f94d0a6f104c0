"""Printing whether a task is sound."""

from mulligan.cli.output import say
from mulligan.evals.soundness.check import Soundness


def print_soundness(soundness: Soundness, *, draft: str = "") -> None:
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
