"""`mulligan modes`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from mulligan.cli.options import Budget, given
from mulligan.cli.output import Exit, Json, following, result, say, table, warn, worded
from mulligan.cli.surroundings import workspace
from mulligan.core.wording import counted, dollars, listed, percent, shorten

if TYPE_CHECKING:
    from mulligan.workspace.modes import Rate
    from mulligan.workspace.modes.board import ListedMode
    from mulligan.workspace.modes.discovery import Discovery, DiscoveryEstimate

app = typer.Typer(name="modes", help="Failure modes, and the company's decision on each.")
commands = typer.Typer()
commands.add_typer(app, no_args_is_help=True)

REMEDIES = {
    "export_loses_modes": "Run `mulligan modes import {path}` first, or add --replace.",
    "opposite_decisions": "Decide them alike first, with: mulligan modes decide",
    "mode_name_taken": "Choose another name, or join the two with: mulligan modes merge",
    "no_modes": "Run: mulligan review",
    "no_change_to_mode": "See: mulligan modes edit --help",
    "one_mode": "Name at least two modes, or give --into.",
    "finding_of_another_mode": "See its findings with: mulligan findings list --mode NAME",
    "crossed_leaf_limits": "Lower --min-leaf {fewest}, or raise --max-leaf {most}.",
    "mode_not_frozen": "Run `mulligan modes freeze`, then `mulligan annotate`.",
    "mode_not_scored": "Score with: mulligan annotate",
    "rate_after_cascade": "Name the cascade with --annotator instead.",
    "time_or_version": "Give one of --at TIME, --version V and --undo.",
    "step_or_no": "Give either --step N, the wrong step, or --no if there is none.",
    "marked_by_a_person": "Take that back first, with: mulligan findings dismiss {id}",
}

Name = Annotated[str, typer.Argument(metavar="NAME", help="A failure mode.")]
Annotator = Annotated[
    str | None, typer.Option(metavar="A", help="Whose scores. Default: the one with the most.")
]

_DECISIONS = {"fix": "Yes, fix it", "fine": "No, this is fine", None: "undecided"}
_METHODS = {
    "corrected": "corrected: the scores, with their errors measured on the random sample.",
    "sample": "sample: the random sample's own rate, where scores are missing or add nothing.",
    "uncorrected": "uncorrected: the share scoring 0.5 or more, or from its saved threshold. Its "
    "interval leaves out the annotator's errors; to correct it, label a random sample.",
}


@app.command("list")
def list_modes(
    retired: Annotated[bool, typer.Option("--all", help="Retired modes too.")] = False,
    annotator: Annotator = None,
    by: Annotated[
        Literal["day", "week", "month", "version", "tag"] | None,
        typer.Option(help="Also give the rates of each such group."),
    ] = None,
    as_json: Json = False,
) -> None:
    """List failure modes, the commonest first, with their standing and any known rates."""
    modes = result(workspace().modes.list(all=retired, annotator=annotator, by=by))
    if not modes:
        say("There are no failure modes yet. Look for some with: mulligan review")
        return
    total = workspace().conversations.count()
    table(
        ("failure mode", "category", "mistakes", "conversations", "decision", "standing"),
        (
            (
                mode.name + " (proposed)" * mode.proposed + " (retired)" * mode.retired,
                shorten(mode.category, 30),
                mode.findings,
                f"{mode.conversations:,} of {total:,}",
                _DECISIONS[mode.decision],
                mode.standing,
            )
            for mode in modes
        ),
    )
    if unreviewed := workspace().conversations.count_unreviewed():
        say(
            f"These counts are of marked steps, and `mulligan review` has yet to look for any in "
            f"{unreviewed:,} of {counted(total, 'conversation')}."
        )
    _show_rates(modes, by)
    warn(*dict.fromkeys(worded(note) for mode in modes for note in mode.notes))


def _show_rates(modes: Sequence["ListedMode"], by: str | None) -> None:
    rows: list[tuple[str, str, Rate | None]] = []
    for mode in modes:
        if mode.rate:
            rows.append((mode.name, "(all)", mode.rate))
            rows += [(mode.name, g.group or f"(no {by})", g.rate) for g in mode.groups or ()]
    if not (known := [rate for _, _, rate in rows if rate]):
        if by:
            say("There are no rates yet. They need `mulligan annotate` or a model's random review.")
        return
    say()
    if known[0].annotator:
        say(f"Rates from the scores of {known[0].annotator}, taxonomy version {known[0].taxonomy}:")
    else:
        say("Rates from the random sample, with no annotator:")
    basis = ("rate", "95% interval", "method", "scored", "unscored", "sampled")
    table(
        ("failure mode", *([by] if by else []), *basis),
        ((name, *([group] if by else []), *_cells(rate)) for name, group, rate in rows),
    )
    for method, meaning in _METHODS.items():
        if any(rate.method == method for rate in known):
            say(meaning, "dim")
    if not all(mode.rate for mode in modes):
        say("The other modes have no scores or random sample as they stand now.", "dim")


def _cells(rate: "Rate | None") -> tuple[object, ...]:
    if rate is None:
        return ("unknown", None, None, 0, None, 0)
    interval = f"{percent(rate.low)} to {percent(rate.high)}"
    method = f"{rate.method}, from {rate.threshold:g}" if rate.threshold else rate.method
    return (percent(rate.value), interval, method, rate.scored, rate.unscored, rate.reference)


@app.command()
def show(name: Name, as_json: Json = False) -> None:
    """Show a mode's definition, exclusions, examples, decision and standing."""
    mode = result(workspace().modes.show(name))
    say(mode.name, "bold")
    facts = {
        "Category": mode.category,
        "Definition": mode.definition,
        "Not this": mode.exclusions,
        "Findings": f"{mode.findings:,}, in {counted(mode.conversations, 'conversation')}",
        "Decision": _DECISIONS[mode.decision],
        "Note": mode.note,
        "Standing": f"{mode.standing}. {mode.standing_reason}",
        "Shown by run": mode.standing_run,
    }
    for label, text in [*facts.items(), *(("Example", example) for example in mode.examples)]:
        if text:
            say(f"{label}: {text}")


@app.command()
def shipped(
    name: Name,
    at: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Such as 2026-03-01T09:30 in UTC, 2h ago as 2h, or now."),
    ] = None,
    version: Annotated[
        str | None, typer.Option(metavar="V", help="The agent's first version with the fix.")
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take the last one back.")] = False,
    as_json: Json = False,
) -> None:
    """Record when, or in which version of the agent, a mode's fix went out."""
    done = result(workspace().modes.shipped(name, at=at, version=version, undo=undo))
    if done.shipped:
        say(f"{done.name} was fixed {done.shipped}. See whether it holds with: mulligan status")
    else:
        say(f"{done.name} has no fix recorded.")
    warn(*done.notes)


@app.command()
def discover(
    command: typer.Context,
    model: Annotated[
        str | None,
        typer.Option("--model", metavar="MODEL", help="Groups and names. Default: the reviewer."),
    ] = None,
    max_leaf: Annotated[
        int, typer.Option(min=1, metavar="N", help="Divide a mode with more findings than this.")
    ] = 50,
    min_leaf: Annotated[
        int, typer.Option(min=1, metavar="N", help="The fewest findings that make a mode.")
    ] = 2,
    all: Annotated[
        bool, typer.Option("--all", help="Regroup every mode that has no decision or note.")
    ] = False,
    budget: Budget = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Store nothing. With a model, only estimate the cost.")
    ] = False,
    as_json: Json = False,
) -> Exit:
    """Group findings by their reasons, and propose failure modes."""
    with following(_show_estimate) as progress:
        found = workspace().modes.discover(**given(command), progress=progress)
    result(found)
    if found.usage and not dry_run:
        say(f"Calls made: {found.usage.calls:,} ({found.usage.describe_cost()}).")
    if faults := [f"{count:,} {kind.replace('_', ' ')}" for kind, count in found.faults.items()]:
        say(f"Faults in the model's replies: {', '.join(faults)}.")
    if found.stopped:
        warn(f"{found.stopped}. Nothing was changed. Run it again: the answers so far are kept.")
    elif not found.findings:
        say("There are no findings to group. To regroup undecided modes as well, add --all.")
    elif not (dry_run and found.estimate):
        _show_groups(found)
    return Exit(found.exit_code)


def _show_estimate(estimate: "DiscoveryEstimate") -> None:
    price = "an unknown price" if estimate.cost is None else f"about {dollars(estimate.cost)}"
    say(f"Findings to group: {estimate.findings:,}. Calls: about {estimate.calls:,}, at {price}.")


def _show_groups(found: "Discovery") -> None:
    if found.modes:
        table(
            ("category", "failure mode", "mistakes", ""),
            ((m.category, m.name, m.findings, "new" * m.new) for m in found.modes),
        )
    moved = "Would move" if found.dry_run else "Moved"
    say(f"{moved} {found.moved:,} of {found.findings:,}. In Other: {found.other:,}.")
    if found.held:
        say(f"Not moved, as that mode already has a finding on the same step: {found.held:,}.")
    for name in found.oversized:
        warn(f'"{name}" is over --max-leaf, and could not be divided.')
    if found.unread:
        warn(f"findings left in place for want of a usable answer: {found.unread:,}.")


@app.command()
def queue(
    name: Name,
    annotator: Annotator = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="How many to show.")] = 20,
    as_json: Json = False,
) -> None:
    """List a mode's highest scorers that nobody has confirmed or turned down."""
    found = result(workspace().modes.queue(name, annotator=annotator, limit=limit))
    warn(*found.notes)
    if found.conversations:
        table(
            ("conversation", "score", "opening"),
            ((c.conversation, f"{c.score:.2f}", shorten(c.opening)) for c in found.conversations),
        )
    least = f" from the saved threshold of {found.threshold:g} up" if found.threshold else ""
    say(
        f"{counted(found.waiting, 'conversation')} waiting for {found.mode}, "
        f"by the scores of {found.annotator}{least}; {found.unscored:,} unscored."
    )
    if found.conversations:
        say("Read one with: mulligan conversations show CONVERSATION")
        say("Then: mulligan modes confirm NAME CONVERSATION --step N (or --no)")


@app.command()
def confirm(
    name: Name,
    conversation: str,
    step: Annotated[int | None, typer.Option(metavar="N", help="The wrong step.")] = None,
    no: Annotated[bool, typer.Option("--no", help="You looked, and it is absent.")] = False,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why, in a line.")] = "",
    as_json: Json = False,
) -> None:
    """Say whether a conversation shows a failure mode. A yes becomes a finding."""
    finding = result(workspace().modes.confirm(name, conversation, step=step, no=no, reason=reason))
    if no:
        say(f"Recorded that {finding.conversation} does not show {finding.mode}.")
    else:
        say(f"Finding {finding.id}: step {finding.step} of {finding.conversation}, {finding.mode}.")
        say(f"Make its task with: mulligan tasks make --finding {finding.id}")


@app.command()
def decide(
    name: Name,
    fix: Annotated[bool, typer.Option("--fix/--no-fix", help="Is it a mistake to fix?")],
    note: Annotated[str | None, typer.Option(help="Why. It is added to an earlier note.")] = None,
    as_json: Json = False,
) -> None:
    """Record "Yes, fix it", or "No, this is fine", after which reviews stop raising it."""
    mode = result(workspace().modes.decide(name, fix=fix, note=note))
    say(f"{mode.name}: {_DECISIONS[mode.decision]}.")


@app.command()
def edit(
    name: Name,
    new_name: Annotated[str | None, typer.Option("--name", help="Rename it.")] = None,
    category: Annotated[str | None, typer.Option()] = None,
    definition: Annotated[str | None, typer.Option()] = None,
    exclusions: Annotated[str | None, typer.Option(help="What looks like it and is not.")] = None,
    example: Annotated[
        list[str] | None, typer.Option(help="Repeatable; replaces them all.")
    ] = None,
    note: Annotated[str | None, typer.Option()] = None,
    as_json: Json = False,
) -> None:
    """Rename or redefine a mode. Its findings, tasks and decision stay with it."""
    texts = {"category": category, "definition": definition, "exclusions": exclusions, "note": note}
    mode = result(workspace().modes.edit(name, name=new_name, example=example, **texts))
    given = {"name": new_name, **texts, "examples": example}
    say(f"{mode.name}: changed {listed(key for key in given if given[key] is not None)}.")


@app.command()
def merge(
    names: Annotated[list[str], typer.Argument(metavar="NAME...")],
    into: Annotated[
        str | None, typer.Option(metavar="NAME", help="Known or new. Default: the last NAME.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Join modes into one, with all their findings, tasks, definitions and notes."""
    mode = result(workspace().modes.merge(names, into=into))
    say(f"Merged into {mode.name}.")


@app.command()
def split(
    name: Name,
    into: Annotated[str, typer.Option(metavar="NAME", help="The new mode.")],
    finding: Annotated[list[int], typer.Option(metavar="ID", help="One to move. Repeatable.")],
    definition: Annotated[str, typer.Option()] = "",
    as_json: Json = False,
) -> None:
    """Move some findings to a new mode, which starts with the old one's decision and note."""
    mode = result(workspace().modes.split(name, into=into, finding=finding, definition=definition))
    say(f"Moved {counted(len(set(finding)), 'finding')} to {mode.name}.")


@app.command()
def retire(
    name: Name,
    undo: Annotated[bool, typer.Option("--undo", help="Bring it back.")] = False,
    as_json: Json = False,
) -> None:
    """Stop raising a mode, and leave it out of later taxonomies. Its findings are kept."""
    mode = result(workspace().modes.retire(name, undo=undo))
    say(f"{mode.name} is {'back in use' if undo else 'retired'}.")


@app.command()
def freeze(
    learn: Annotated[
        bool, typer.Option("--learn", help="New notes and rulings alone make a new version too.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Give the modes as they stand a version number, for scores to refer to."""
    frozen = result(workspace().modes.freeze(learn=learn))
    unchanged = "No mode" if frozen.more_to_learn else "Nothing"
    state = "Frozen as" if frozen.new else f"{unchanged} has changed since"
    say(f"{state} version {frozen.version}, with {counted(len(frozen.modes), 'failure mode')}.")
    if frozen.more_to_learn:
        say(
            "Its annotators are not told the notes and rulings made since. For a version that has "
            "them, and is scored afresh, run: mulligan modes freeze --learn"
        )


@app.command()
def export(
    file: Path,
    version: Annotated[int | None, typer.Option(min=1, max=10**9, help="A frozen one.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Discard the file's edits.")] = False,
    as_json: Json = False,
) -> None:
    """Write the modes to a JSON file, to edit or to share."""
    written = result(workspace().modes.export(file, version=version, replace=replace))
    say(f"Wrote {counted(written.modes, 'failure mode')} to {file}.")


@app.command("import")
def import_file(file: Path, as_json: Json = False) -> None:
    """Add and change modes from a file. Those that it leaves out stay as they are."""
    changes = result(workspace().modes.import_file(file))
    say(f"Added {counted(len(changes.added), 'failure mode')} and changed {len(changes.changed)}.")
    if changes.not_in_file:
        say(f"Not in the file, and left as they are: {listed(changes.not_in_file)}.")
    warn(*changes.notes)
