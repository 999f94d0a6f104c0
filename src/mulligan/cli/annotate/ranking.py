"""The scoreboard's ranking and its reviewers, in tables that fit a terminal."""

from typing import TYPE_CHECKING

from mulligan.cli.annotate.narrow import narrow_table, prose
from mulligan.cli.output import say
from mulligan.core.wording import counted, dollars, shorten

if TYPE_CHECKING:
    from mulligan.workspace.annotators import Confusion, Scoreboard

_MOST_PAIRS = 10
_MOST_TO_SETTLE = 10


def show_ranking(board: "Scoreboard") -> None:
    place = {each.name: number for number, each in enumerate(board.annotators, start=1)}
    narrow_table(
        ("#", "annotator", "F1", "tied with", "cost per 10,000", "frontier"),
        (
            (
                place[each.name],
                each.name + " *" * bool(each.without),
                with_interval(each, "f1"),
                board.places_of(each.tied_with) or "-",
                "unknown" if each.cost_per_10k is None else dollars(each.cost_per_10k),
                {True: "yes", False: "no", None: "-"}[each.frontier],
            )
            for each in board.annotators
        ),
    )
    say("In brackets: the 95% interval, from resampling conversations.")
    if any(each.without for each in board.annotators):
        say("* Measured without its own labels. Compare it with the others by the pairs below.")
    if priced := [each for each in board.annotators if each.cost_per_10k is not None]:
        say("On the frontier: no other gives as high an F1 for less, or more for as much.")
        for each in priced:
            # That a better one costs no more can be read from the table.
            above = board.annotators[: place[each.name] - 1]
            costs = [other.cost_per_10k for other in above if other.cost_per_10k is not None]
            is_plain = each.cost_per_10k and any(cost <= each.cost_per_10k for cost in costs)
            if each.frontier is None or not (each.frontier or is_plain):
                prose(f"{each.name} is left off it: {each.off_frontier}.")
    if len(place) > 1:
        _show_pairs(board, place)


def _show_pairs(board: "Scoreboard", place: dict[str, int]) -> None:
    pairs = board.comparisons
    say("\nPair by pair, on the labels that both scored and neither made", "bold")
    shown = pairs if len(pairs) <= _MOST_PAIRS else [p for p in pairs if p.a == pairs[0].a]
    if shown:
        narrow_table(
            ("a", "b", "labels", "F1 of a, b", "a less b", "better"),
            (
                (
                    *(f"#{place[pair.a]}", f"#{place[pair.b]} {shorten(pair.b, 28)}", pair.labels),
                    f"{pair.f1_a:.3f}, {pair.f1_b:.3f}",
                    f"{pair.difference:+.3f} ({pair.low:+.3f} to {pair.high:+.3f})",
                    "tie" if pair.better is None else f"#{place[pair.better]}",
                )
                for pair in shown
            ),
        )
        rest = " --json has the other pairs." if len(shown) < len(pairs) else ""
        prose(
            f"These pairs order the table. The intervals allow for {counted(len(pairs), 'pair')}. "
            f"A tie means that these labels cannot tell the two apart.{rest}"
        )
    if missing := len(place) * (len(place) - 1) // 2 - len(pairs):
        say(f"{counted(missing, 'pair')} cannot be compared, for want of shared labels.")


def show_reviewers(board: "Scoreboard") -> None:
    if not board.reviewers:
        return
    say("\nHow well the reviewers agree", "bold")
    narrow_table(
        ("a", "b", "labels", "both marked", "only a", "only b", "F1", "kappa"),
        (
            (p.a, p.b, p.labels, p.both, p.only_a, p.only_b, figure(p.f1), figure(p.kappa))
            for p in board.reviewers
        ),
    )
    if lone := board.to_settle:
        say(f"\nTo settle: {counted(len(lone), 'label')} that only one reviewer gave", "bold")
        narrow_table(
            ("conversation", "failure mode", "given by"),
            ((each.conversation, each.mode, each.by) for each in lone[:_MOST_TO_SETTLE]),
        )
        if rest := lone[_MOST_TO_SETTLE:]:
            say(f"--json has the other {len(rest):,}.")


def with_interval(found: "Confusion", ratio: str) -> str:
    interval = found.intervals.get(ratio)
    reach = f" ({interval.low:.2f} to {interval.high:.2f})" if interval else ""
    return figure(getattr(found, ratio)) + reach


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
