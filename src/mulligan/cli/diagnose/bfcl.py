"""Printing the diagnosis of BFCL runs."""

from typing import TYPE_CHECKING

from mulligan.cli.output import say, table, warn

if TYPE_CHECKING:
    from mulligan.workspace.diagnose import BfclResult, CategoryFigures

_HEADINGS = {
    "passed": "passed",
    "recalled_any_turn": "recall, any turn",
    "recalled_key_turn": "recall, key turn",
    "masked_passes": "masked passes",
    "called_key_turn": "called at key turn",
    "passed_after_calling": "and passed",
    "harmless_lookups": "harmless lookups",
    "called_withheld": "withheld function",
    "made_up_arguments": "made-up arguments",
    "other_calls": "other calls",
    "key_turn_not_reached": "key turn not reached",
    "unclassified": "unclassified",
}
_RECALL = ("passed", "recalled_any_turn", "recalled_key_turn", "masked_passes")
_CALLS = ("called_key_turn", "passed_after_calling", "harmless_lookups")


def print_report(report: "BfclResult", *, cases: bool) -> None:
    """The tables, what they mean and the warnings; with `cases`, the ids behind each figure."""
    for category in sorted({row.category for row in report.rows}):
        rows = [row for row in report.rows if row.category == category]
        say(f"{category} (gold action: {rows[0].gold_class})", "bold")
        _figures(rows, _RECALL)
        if rows[0].called_key_turn is not None:
            say()
            _figures(rows, (*_CALLS, "called_withheld", "made_up_arguments", "other_calls"))
        say()
        for row in rows:
            stopped = row.key_turn_not_reached
            early = f" {stopped:,} ended before the key turn." if stopped else ""
            say(f"{row.model}: {row.meaning}{early}")
        _ranking(report, category)
        say()
    say("In brackets: the share of all cases, and its 95% interval.")
    say("A masked pass is one without the gold action at the key turn, where no call is wanted.")
    if cases:
        _cases(report)
    else:
        say("List the cases behind each figure with --cases.")
    warn(*report.warnings)


def _figures(rows: "list[CategoryFigures]", figures: tuple[str, ...]) -> None:
    shown = [figure for figure in figures if figure in rows[0].rates]
    table(
        ("model", "cases", *(_HEADINGS[figure] for figure in shown)),
        ((row.model, row.cases, *(_share(row, figure) for figure in shown)) for row in rows),
    )


def _share(row: "CategoryFigures", figure: str) -> str:
    rate = row.rates[figure]
    return rate.with_count(len(row.case_ids[figure]))


def _ranking(report: "BfclResult", category: str) -> None:
    ranks = [rank for rank in report.ranking if rank.category == category]
    if not ranks:
        return
    say()
    table(
        ("place of", "by accuracy", "by any-turn recall", "by key-turn recall", "change"),
        (
            (
                *(rank.model, rank.by_accuracy, rank.by_any_turn_recall),
                rank.by_key_turn_recall or "-",
                _move(rank.by_accuracy - (rank.by_key_turn_recall or rank.by_any_turn_recall)),
            )
            for rank in ranks
        ),
    )
    if len({(row.version, row.cases) for row in report.rows if row.category == category}) > 1:
        say("These runs differ in version or in cases, so their places are only a rough guide.")


def _move(places: int) -> str:
    return f"{'up' if places > 0 else 'down'} {abs(places)}" if places else "none"


def _cases(report: "BfclResult") -> None:
    for row in report.rows:
        say()
        say(f"{row.model}, {row.category}", "bold")
        for figure, ids in row.case_ids.items():
            if ids:
                heading = (
                    "called at key turn and passed" if "after" in figure else _HEADINGS[figure]
                )
                say(f"  {heading} ({len(ids):,}): {' '.join(ids)}")
