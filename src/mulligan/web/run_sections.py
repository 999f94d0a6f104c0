"""The figures under a run's grid, on its page and in its report."""

from collections.abc import Sequence
from dataclasses import dataclass

from mulligan.core.chart import Axis, Chart, Point, Series
from mulligan.evals.describing import further_rows, mode_rows, pass_hat_k_rows, split_rows
from mulligan.evals.summary import Summary

_MOST_K = 10


@dataclass(frozen=True)
class Section:
    """A title over any of a sentence, a table and a chart. All of it is shown as text."""

    title: str
    sentence: str = ""
    headings: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    """Each begins with its own heading."""
    chart: Chart | None = None


def sections(summary: Summary) -> list[Section]:
    """To show more of every run, add a section here. One with no rows and no chart is left out."""
    agents = [agent.agent for agent in summary.agents]
    every = [
        Section(
            "How reliably it passes",
            "pass^k is the chance that k trials of one task all pass. "
            "The more it falls, the more a pass is a matter of luck.",
            ["Figure", *agents],
            pass_hat_k_rows(summary),
            _pass_hat_k_chart(summary),
        ),
        Section("Pass rate by failure mode", "", ["Failure mode", *agents], mode_rows(summary)),
        Section("Pass rate by split", "", ["Split", *agents], split_rows(summary)),
        Section("Further figures", "", ["Figure", *agents], further_rows(summary)),
    ]
    return [section for section in every if section.rows or section.chart]


def _pass_hat_k_chart(summary: Summary) -> Chart | None:
    series = [
        Series(
            name=agent.agent,
            points=[Point(x=x, y=y) for x, y in enumerate(agent.pass_hat_k[:_MOST_K])],
        )
        for agent in summary.agents
        if agent.pass_hat_k
    ]
    deepest = max((len(each.points) for each in series), default=0)
    if deepest < 2:
        return None
    return Chart(
        title="pass^k",
        x=Axis(title="Trials, k", categories=[str(k) for k in range(1, deepest + 1)]),
        y=Axis(title="Chance that all pass", unit="share"),
        series=series,
    )
