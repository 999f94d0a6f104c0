"""The daily page, in a terminal."""

from typing import TYPE_CHECKING

from mulligan.cli.output import say, table
from mulligan.core.wording import counted, some

if TYPE_CHECKING:
    from mulligan.workspace.status.report import CameIn, ModeStatus, StatusReport

_NEXT_STEPS = {
    "decision": ("A decision", "modes decide NAME --fix"),
    "tasks": ("Tasks", "tasks make CONVERSATION"),
    "fix": ("A run that passes", "evals run FILE --agent AGENT"),
    "shipment": ("Word that the fix is out", "modes shipped NAME --at TIME"),
    "rule": ("A verdict on drafted rules", "rules drafts"),
}


def print_status(found: "StatusReport") -> None:
    if not found.came_in.total:
        say("There are no conversations yet. Run: mulligan import PATH")
    else:
        _came_in(found.came_in)
    if found.modes:
        say()
        headings = ("failure mode", "standing", "came in", "latest 7 days read", "since its fix")
        table(headings, map(_row, found.modes))
    for mode in found.modes:
        _details(mode)
    if found.waiting:
        say("\nWaiting for you", "bold")
    for each in found.waiting:
        what, command = _NEXT_STEPS[each.needs]
        say(f"  {what}: {some(each.names, 5)}. Run: mulligan {command}")
    if found.modes:
        say("\nHow the rates were measured, with 95% intervals", "bold")
    for mode in found.modes:
        until = f", up to {mode.read_until}" if mode.read_until else ""
        method = mode.method or "unknown, since it is marked only in conversations that were picked"
        say(f"  {mode.name}: {method}{until}.", "dim")


def _came_in(came: "CameIn") -> None:
    count = counted(came.conversations, "conversation")
    latest = f" The latest started {came.latest:%Y-%m-%d %H:%M}." if came.latest else ""
    say(f"Since {came.since:%Y-%m-%d %H:%M} UTC: {count}, of {came.total:,} in all.{latest}")
    if came.untimed:
        say(f"With no time, and so in no day's figures: {came.untimed:,}.")
    if came.unreviewed:
        say(f"Not reviewed, so not known to be clean: {came.unreviewed:,}. Run: mulligan review")


def _row(mode: "ModeStatus") -> tuple[object, ...]:
    name = mode.name + " (new)" * mode.new + " (rising)" * bool(mode.rising)
    verdict = mode.since_fix.verdict if mode.since_fix else None
    return name, mode.standing, mode.came_in, mode.rate or "unknown", verdict


def _details(mode: "ModeStatus") -> None:
    fix, is_back = mode.since_fix, mode.standing == "back again"
    if not (fix or is_back or mode.rising):
        return
    say(f"\n{mode.name}{' is back again' * is_back}", "bold red" if is_back else "bold")
    if is_back:
        say(f"  {mode.standing_reason}")
    elif mode.rising:
        say(f"  It is rising: {mode.rising}.")
    if not fix:
        return
    before, since = fix.before or "unknown", fix.since or "unknown"
    say(f"  Fixed {fix.shipped}. Before: {before}. Since: {since}.")
    judged = "Now, against before the fix" if fix.returned else "Verdict"
    say(f"  {judged}: {fix.verdict}. {fix.reason}".rstrip())
    if fix.method and fix.method != mode.method:
        say(f"  These are {fix.method}.")
    if fix.unread:
        say(f"  Since the fix, but unread or undecided, and so in no rate: {fix.unread:,}.")
    if fix.unplaced:
        lacking = "version" if fix.shipped.version else "time"
        say(f"  With no {lacking}, and so on neither side: {fix.unplaced:,}.")
