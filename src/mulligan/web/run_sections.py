"""The figures under a run's grid, on its page and in its report."""

from collections.abc import Callable, Sequence

from mulligan.core.chart import Axis, Chart, Point, Series
from mulligan.core.diagnosis import Section
from mulligan.evals.describing import further_rows, mode_rows, pass_hat_k_rows, split_rows
from mulligan.evals.summary import Summary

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
            headings=["Figure", *agents],
            rows=pass_hat_k_rows(summary),
            chart=_pass_hat_k_chart(summary),
        ),
        *(
            Section(title=title, headings=[heading, *agents], rows=rows(summary))
            for title, heading, rows in (
                ("Pass rate by failure mode", "Failure mode", mode_rows),
                ("Pass rate by split", "Split", split_rows),
                ("Further figures", "Figure", further_rows),
            )
        ),
    ]
    return [section for section in every if section.rows or section.chart]


def _table(
    label: str, rows_of: Callable[[Summary], list[list[str]]], summary: Summary
) -> tuple[Sequence[str], Sequence[Sequence[str]]]:
    """Headings and rows. Agents have a column each, or a row each if they are many."""
    agents, rows = [agent.agent for agent in summary.agents], rows_of(summary)
    if rows and len(agents) > max(_MOST_COLUMNS, len(rows)):
        headings, *turned = zip(["Agent", *agents], *rows, strict=True)
        return headings, turned
    return [label, *agents], rows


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
