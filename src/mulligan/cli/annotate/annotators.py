"""`mulligan annotators`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from mulligan.cli.options import given
from mulligan.cli.output import Json, result, say, table, warn
from mulligan.cli.surroundings import workspace
from mulligan.core.wording import counted, listed, percent

if TYPE_CHECKING:
    from mulligan.workspace.annotators import AnnotatorFigures, Confusion, Scoreboard

app = typer.Typer(name="annotators", help="Which annotator to trust, and at what price.")

_AGREEMENT = ("TP / FP / FN", "precision", "recall", "F1")


@app.command()
def score(
    command: typer.Context,
    files: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[FILE]...", help="Score CSVs, or tau2 judge files. Default: the workspace."
        ),
    ] = None,
    threshold: Annotated[
        float, typer.Option(metavar="T", help="A score of this or more predicts the label.")
    ] = 0.5,
    conversation: Annotated[
        str | None, typer.Option(metavar="ID", help="Show this one, mode by mode.")
    ] = None,
    reviewer: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Whose labels count. Repeatable."),
    ] = None,
    rule: Annotated[
        Literal["union", "majority", "intersection"] | None,
        typer.Option(help="How the reviewers' labels are joined. Default: union."),
    ] = None,
    taxonomy: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Its version. Default: the latest.")
    ] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Also write the scores and labels here.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Measure annotators against labels."""
    board = result(workspace().annotators.score(**given(command)))
    warn(*board.warnings)
    say(
        f"{board.conversation or counted(board.conversations, 'conversation')}: "
        f"{counted(board.labels, 'label')}, {board.present:,} present. "
        f"A score of {threshold:g} or more predicts the label.\n"
    )
    if board.conversation:
        _show_conversation(board)
    else:
        _show_corpus(board.annotators)
    if export:
        say(f"\nWrote {counted(board.labels, 'row')} to {export}")


def _show_conversation(board: "Scoreboard") -> None:
    names = [each.name for each in board.annotators]
    rows = [
        [line.mode, "Present" if line.present else "Absent"]
        + [f"{line.shown(name)} {line.marks.get(name, '')}" for name in names]
        for line in board.lines
    ]
    rows.append([""] * (len(names) + 2))
    rows.append(["TP / FP / FN", "", *map(_counts, board.annotators)])
    rows.append(["F1", "", *(_figure(each.f1) for each in board.annotators)])
    table(("failure mode", "label", *names), rows)
    if reasons := [(line.mode, reason) for line in board.lines for reason in line.reasons]:
        say()
        table(("failure mode", "the label's reason"), reasons)


def _show_corpus(annotators: list["AnnotatorFigures"]) -> None:
    table(
        ("annotator", *_AGREEMENT, "unscored"),
        ((each.name, *_agreement(each), each.unscored) for each in annotators),
    )
    say("In brackets: the 95% interval, from resampling conversations.")
    if partial := [each.name for each in annotators if each.unscored]:
        say(f"Unscored labels are left out, so fewer stand behind {listed(partial)}.")
    say()
    table(
        ("annotator", "AUROC", "Brier", "calibration error", "cost per 10,000", "frontier"),
        (
            (
                each.name,
                *map(_figure, (each.auroc, each.brier, each.ece)),
                "unknown" if each.cost_per_10k is None else f"${each.cost_per_10k:,.2f}",
                {True: "yes", False: "no", None: "-"}[each.frontier],
            )
            for each in annotators
        ),
    )
    say("On the frontier: no other annotator gives as high an F1 for less, or more for as much.")
    _show_fits(annotators)
    _show_reliability(annotators)
    if len(annotators[0].modes) > 1:
        say("\nBy failure mode", "bold")
        table(
            ("failure mode", "annotator", *_AGREEMENT, "unscored"),
            (
                (mode.mode, each.name, *_agreement(mode), mode.unscored)
                for across in zip(*(each.modes for each in annotators), strict=True)
                for each, mode in zip(annotators, across, strict=True)
            ),
        )


def _show_fits(annotators: list["AnnotatorFigures"]) -> None:
    say("\nWith a fitted threshold and recalibration, on held-out conversations only", "bold")
    rows = [
        (
            *(each.name, f"{fit.threshold:.4g}", *_agreement(fit.held_out)),
            *(_figure(fit.held_out.brier), _figure(fit.held_out.ece)),
        )
        for each in annotators
        if (fit := each.fitted)
    ]
    if rows:
        table(("annotator", "threshold", *_AGREEMENT, "Brier", "calibration error"), rows)
    if blunt := [each.name for each in annotators if each.fitted and not each.fitted.threshold]:
        say(f"A threshold of 0 marks everything, and no other had a better F1 for {listed(blunt)}.")
    if unfitted := [each for each in annotators if each.not_fitted]:
        say(f"For {listed(each.name for each in unfitted)} there is {unfitted[0].not_fitted}.")


def _show_reliability(annotators: list["AnnotatorFigures"]) -> None:
    curves = [
        {
            (point.low, point.high): f"{percent(point.share_present)} of {point.count:,}"
            for point in each.reliability
        }
        for each in annotators
    ]
    say("\nReliability: how often the mode is present, by score", "bold")
    table(
        ("score", *(each.name for each in annotators)),
        (
            (f"{low:.1f} to {high:.1f}", *(curve.get((low, high), "-") for curve in curves))
            for low, high in sorted({edges for curve in curves for edges in curve})
        ),
    )


def _agreement(found: "Confusion") -> list[str]:
    cells = [_counts(found)]
    for name in ("precision", "recall", "f1"):
        interval = found.intervals.get(name)
        reach = f" ({interval.low:.2f} to {interval.high:.2f})" if interval else ""
        cells.append(_figure(getattr(found, name)) + reach)
    return cells


def _counts(found: "Confusion") -> str:
    return f"{found.tp:,} / {found.fp:,} / {found.fn:,}"


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
