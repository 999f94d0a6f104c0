"""`mulligan findings`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from mulligan.cli.options import Budget, given
from mulligan.cli.output import (
    Json,
    asking_to_reopen,
    result,
    say,
    table,
    warn,
)
from mulligan.cli.surroundings import workspace
from mulligan.core.wording import counted, shorten

if TYPE_CHECKING:
    from mulligan.core.findings import Finding

REMEDIES = {
    "no_such_finding": "See the findings with: mulligan findings list",
    "no_step_to_mark": "See them with: mulligan conversations show {conversation}",
    "finding_dismissed": "To confirm it, first run: mulligan findings dismiss {id} --undo",
    "correction_kept": "Mend it, then run: mulligan findings correct {id} {path}",
    "which_trial": "Name the one that got it right with --task, --agent and --trial-number.",
    "corrected_by_person": "If you mean to, first run: mulligan findings correct {id} --undo",
    "marks_no_step": "Mark the wrong step with: mulligan findings add",
}
WITHOUT_FINDINGS = (
    "Mark a wrong step yourself with `mulligan findings add`, or guard a good conversation with "
    "`mulligan tasks make CONVERSATION`."
)

_Wrong = Literal["action", "arguments", "consent", "repetition", "omission", "words"]

commands = typer.Typer()
findings = typer.Typer(name="findings", help="Steps that are marked wrong.")
commands.add_typer(findings, no_args_is_help=True)


@findings.command("list")
def list_findings(
    command: typer.Context,
    conversation: Annotated[
        str | None, typer.Option(metavar="ID", help="Only in this one.")
    ] = None,
    mode: Annotated[str | None, typer.Option(metavar="NAME", help="Only of this mode.")] = None,
    all: Annotated[bool, typer.Option("--all", help="Dismissed findings too.")] = False,
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Only in conversations from this date, or age: 7d."),
    ] = None,
    version: Annotated[
        str | None, typer.Option(metavar="V", help="Only in this version of the agent.")
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Only so many, from the latest.")
    ] = None,
    as_json: Json = False,
) -> None:
    """List findings, by conversation, the decisive step first."""
    from mulligan.core.findings import mistakes

    listed = result(workspace().findings.list(**given(command)))
    if not listed and (since or version):
        say("No finding matches." + " Conversations with no time are left out." * bool(since))
        return
    if not listed:
        say(f"There are no findings; `mulligan review` looks for some.\n{WITHOUT_FINDINGS}")
        return
    table(("id", "conversation", "step", "failure mode", "by", "reason"), map(_row, listed))
    if (standing := sum(bool(each.standing) for each in mistakes(listed))) != len(listed):
        say(f"{counted(len(listed), 'finding')}, which mark {counted(standing, 'mistake')}.")
    if len(listed) == limit:
        say("These are of the latest conversations. A higher --limit shows any others.")


@findings.command()
def voided(
    conversation: Annotated[
        str | None, typer.Option(metavar="ID", help="Only in this one.")
    ] = None,
    as_json: Json = False,
) -> None:
    """List what a model claimed and could not show, even when asked again."""
    listed = result(workspace().findings.voided(conversation=conversation))
    if not listed:
        say("No finding is void.")
        return
    for each in listed:
        say(f"{each.conversation}, step {each.step}, by {each.by}: {each.mode}. {each.reason}")
        say(f"  Void, as {each.why}. It quoted: {each.quote}")
    say("These count nowhere. If one is right, mark its step with: mulligan findings add")


@findings.command()
def add(
    command: typer.Context,
    conversation: str,
    step: Annotated[int, typer.Option(help="The wrong step's number.")],
    mode: Annotated[str, typer.Option(metavar="NAME", help="A failure mode, new or known.")],
    reason: Annotated[str, typer.Option(help="What is wrong, in a line.")],
    evidence: Annotated[
        list[int] | None, typer.Option(metavar="STEP", help="A step that shows it. Repeatable.")
    ] = None,
    wrong: Annotated[
        _Wrong | None,
        typer.Option(help="What was wrong with the step. Default: the mode's, else action."),
    ] = None,
    settle: Annotated[
        bool, typer.Option("--settle", help="Your --wrong overrules what others chose.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Mark a step wrong yourself. What others said of it stays."""
    found = result(workspace().findings.add(**given(command)))
    say(f"Finding {found.id}: {found.place} of {found.conversation}, {found.mode}.")
    if len(found.statements) > 1:
        table(("reason", "what was wrong"), ((s.reason, s.wrong) for s in found.statements))
    _warn_of_disagreement(found)


@findings.command()
def correct(
    command: typer.Context,
    id: int,
    steps: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help="A JSON list of steps. Default: your editor opens."),
    ] = None,
    trial: Annotated[
        Path | None, typer.Option(metavar="RUN", help="A trial in this folder got it right.")
    ] = None,
    task: Annotated[str | None, typer.Option(metavar="SLUG", help="That trial's task.")] = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="That trial's agent.")] = None,
    trial_number: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="That trial's number.")
    ] = None,
    like: Annotated[
        str | None, typer.Option(metavar="CONVERSATION", help="This one got the same case right.")
    ] = None,
    model: Annotated[
        str | None, typer.Option("--model", metavar="MODEL", help="This model writes it.")
    ] = None,
    expected: Annotated[
        str, typer.Option(metavar="TEXT", help="What should have happened, in a sentence.")
    ] = "",
    budget: Budget = None,
    undo: Annotated[
        bool, typer.Option("--undo", help="Take it back, for the one before it.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Say what should have happened from a finding's step on. Its tasks are graded by that."""

    before = workspace().findings.mistake(id).lead.correction
    reopen = asking_to_reopen(as_json)
    found = result(workspace().findings.correct(**given(command), reopen=reopen, quiet=as_json))
    if not found.correction:
        say(f"Finding {id} has no correction now.")
        return
    _say_correction(found)
    if before not in (None, found.correction) and not undo:
        say(f"The one before it is kept. To go back: mulligan findings correct {id} --undo")
    if found.correction_by != "person":
        say(f"If it is right, confirm it: mulligan findings confirm {id}")
    say(f"Next: mulligan tasks make --finding {id}")


@findings.command()
def confirm(
    id: int,
    wrong: Annotated[
        _Wrong | None, typer.Option(help="Amend what was wrong with the step.")
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take it back.")] = False,
    as_json: Json = False,
) -> None:
    """Agree with a finding. It becomes a person's too, and so does its correction."""
    finding = result(workspace().findings.confirm(id, wrong=wrong, undo=undo))
    standing = "no longer confirmed" if undo else f"confirmed, as a person's finding {finding.id}"
    say(f"Finding {id} is {standing}.")
    if not undo:
        say(f"What was wrong: {finding.wrong}.")
        _say_correction(finding)
        _warn_of_disagreement(finding)


@findings.command()
def dismiss(
    id: int,
    reason: Annotated[str, typer.Option(help="Why it is no mistake. Models learn from it.")] = "",
    undo: Annotated[bool, typer.Option("--undo", help="Bring it back.")] = False,
    as_json: Json = False,
) -> None:
    """Reject one finding. Reviewing again does not bring it back."""
    result(workspace().findings.dismiss(id, reason=reason, undo=undo))
    say(f"Finding {id} {'stands again' if undo else 'is dismissed'}.")
    if not undo and (others := workspace().findings.mistake(id).standing):
        ids = ", ".join(str(each.id) for each in others)
        say(f"The mistake still counts until these are dismissed too: {ids}.")


def _warn_of_disagreement(found: "Finding") -> None:
    if found.disagreement:
        warn(
            f"people disagree on what was wrong: {' or '.join(found.disagreement)}. "
            "To decide it, mark the step again with --wrong and --settle."
        )


def _say_correction(found: "Finding") -> None:
    if not found.correction:
        return
    place = f"{found.place} of {found.conversation}"
    say(f"Finding {found.id} is {_corrected(found)}, from {place} on:")
    for number, step in enumerate(found.correction, start=found.step):
        say(f"{number:>3} {step.kind:<6} {step.summary(400) if step.kind == 'call' else step.text}")


def _corrected(finding: "Finding") -> str:
    by = finding.correction_by
    return "corrected" if by == "person" else f"corrected by {by}, unconfirmed"


def _row(f: "Finding") -> tuple[object, ...]:
    why = f": {shorten(f.dismissal, 140)}" if f.dismissal else ""
    state = f"(dismissed{why}) " * f.dismissed
    if f.rank:
        state += f"({'decisive' if f.rank == 1 else f'rank {f.rank}'}; wrong: {f.wrong}) "
    if f.disagreement:
        state += f"(people disagree: {' or '.join(f.disagreement)}) "
    if f.correction:
        state += f"({_corrected(f)}) "
    said = dict.fromkeys([each.reason for each in f.statements] or [f.reason])
    reasons = " | ".join(shorten(reason, 140) for reason in said)
    if f.uncorrected and not f.correction:
        reasons += f" (Its correction was dropped: {shorten(f.uncorrected, 200)})"
    by = f.by.removeprefix("detector:")
    return str(f.id), f.conversation, f.step or "whole", f.mode, by, state + reasons
