"""The figures under a run's grid, on its page and in its report."""

from collections.abc import Callable
from typing import Any

from mulligan.core.chart import Axis, Chart, Point, Series
from mulligan.core.diagnosis import Section
from mulligan.core.run import Run
from mulligan.evals.gate.excess_turns import over_references
from mulligan.evals.results.summary import Summary
from mulligan.report.wording import (
    further_rows,
    mode_rows,
    pass_hat_k_rows,
    split_rows,
    turn_headline,
)

_MOST_K = 10
_MOST_COLUMNS = 4


def sections(summary: Summary) -> list[Section]:
    """To show more of every run, add a section here. One with no rows and no chart is left out."""
    repeated = [agent for agent in summary.agents if len(agent.pass_hat_k) > 1]
    reliability = summary.model_copy(update={"agents": repeated})
    every = [
        Section(
            title="How reliably it passes",
            sentence="pass^k is the chance that k trials of one task all pass. "
            "The more it falls, the more a pass is a matter of luck.",
            **_table("Figure", pass_hat_k_rows, reliability),
            chart=_pass_hat_k_chart(reliability),
        ),
        Section(title="Pass rate by failure mode", **_table("Failure mode", mode_rows, summary)),
        Section(title="Pass rate by split", **_table("Split", _splits_in_words, summary)),
        Section(title="Further figures", **_table("Figure", further_rows, summary)),
    ]
    return [section for section in every if section.rows or section.chart]


def turn_limits(run: Run) -> list[tuple[int, str]]:
    """For each agent, what the limit on excess turns decides alone: exit code and words."""
    return [
        (each.exit_code, " ".join([turn_headline(each), *map(str, each.details())]))
        for each in over_references(run)
    ]


def _splits_in_words(summary: Summary) -> list[list[str]]:
    return [[name.replace("_", " "), *cells] for name, *cells in split_rows(summary)]


def _table(
    label: str, rows_of: Callable[[Summary], list[list[str]]], summary: Summary
) -> dict[str, Any]:
    """Headings and rows. Agents have a column each, or a row each if they are many."""
    agents, rows = [agent.agent for agent in summary.agents], rows_of(summary)
    if rows and len(agents) > max(_MOST_COLUMNS, len(rows)):
        headings, *turned = zip(["Agent", *agents], *rows, strict=True)
        return {"headings": headings, "rows": turned}
    return {"headings": [label, *agents], "rows": rows}


def _pass_hat_k_chart(summary: Summary) -> Chart | None:
    series = [
        Series(
            name=agent.agent,
            points=[Point(x=x, y=y) for x, y in enumerate(agent.pass_hat_k[:_MOST_K])],
        )
        for agent in summary.agents
    ]
    if not series:
        return None
    deepest = max(len(each.points) for each in series)
    return Chart(
        title="pass^k",
        x=Axis(title="Trials, k", categories=[str(k) for k in range(1, deepest + 1)]),
        y=Axis(title="Chance that all pass", unit="share"),
        series=series,
    )
