"""`mulligan findings`."""

from typing import Annotated, Literal

import typer

from mulligan.cli.output import Json, result, say, table
from mulligan.core.wording import shorten

app = typer.Typer(name="findings", help="Steps that are marked wrong.")

WITHOUT_FINDINGS = (
    "Mark a wrong step yourself with `mulligan findings add`, or guard a good conversation with "
    "`mulligan tasks make CONVERSATION`."
)


@app.command("list")
def list_findings(
    conversation: Annotated[
        str | None, typer.Option(metavar="ID", help="Only in this one.")
    ] = None,
    mode: Annotated[str | None, typer.Option(metavar="NAME", help="Only of this mode.")] = None,
    dismissed: Annotated[bool, typer.Option("--all", help="Dismissed findings too.")] = False,
    as_json: Json = False,
) -> None:
    """List findings, in the order of their conversations."""
    from mulligan.workspace.transition import open_store

    with open_store() as store:
        id = store.conversations.get(conversation).id if conversation else None
        findings = store.findings.listed(conversation=id, mode=mode, dismissed=dismissed)
    result(findings)
    if not findings:
        say(f"There are no findings; `mulligan review` looks for some.\n{WITHOUT_FINDINGS}")
        return
    table(
        ("id", "conversation", "step", "failure mode", "by", "reason"),
        (
            (
                str(f.id),
                f.conversation,
                f.step or "whole",
                f.mode,
                f.by.removeprefix("detector:"),
                "(dismissed) " * f.dismissed + shorten(f.reason, 140),
            )
            for f in findings
        ),
    )


@app.command()
def add(
    conversation: str,
    step: Annotated[int, typer.Option(help="The wrong step's number.")],
    mode: Annotated[str, typer.Option(metavar="NAME", help="A failure mode, new or known.")],
    reason: Annotated[str, typer.Option(help="What is wrong, in a line.")],
    evidence: Annotated[
        list[int] | None, typer.Option(metavar="STEP", help="A step that shows it. Repeatable.")
    ] = None,
    wrong: Annotated[
        Literal["action", "arguments", "consent", "repetition"] | None,
        typer.Option(help="What was wrong with the call. Default: the mode's, else action."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Mark a step wrong yourself."""
    from mulligan.core.findings import Mark
    from mulligan.review.marks import mark_step
    from mulligan.workspace.transition import open_store

    with open_store() as store:
        mark = Mark(step=step, reason=reason, evidence=evidence or [])
        finding = mark_step(store, conversation, mark, mode, wrong)
    result(finding)
    say(f"Finding {finding.id}: {finding.place} of {finding.conversation}, {finding.mode}.")


@app.command()
def confirm(
    id: int,
    undo: Annotated[bool, typer.Option("--undo", help="Take it back.")] = False,
    as_json: Json = False,
) -> None:
    """Agree with a finding. It becomes a person's too, and so a reference label."""
    from mulligan.workspace.transition import open_store

    with open_store() as store:
        finding = store.findings.unconfirm(id) if undo else store.findings.confirm(id)
    result(finding)
    standing = "no longer confirmed" if undo else f"confirmed, as a person's finding {finding.id}"
    say(f"Finding {id} is {standing}.")


@app.command()
def dismiss(
    id: int,
    undo: Annotated[bool, typer.Option("--undo", help="Bring it back.")] = False,
    as_json: Json = False,
) -> None:
    """Say that a finding is no mistake. Reviewing again does not bring it back."""
    from mulligan.workspace.transition import open_store

    with open_store() as store:
        finding = store.findings.dismiss(id, dismissed=not undo)
    result(finding)
    say(f"Finding {id} {'stands again' if undo else 'is dismissed'}.")
