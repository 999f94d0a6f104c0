"""The figures as tables, plots and advice."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from mulligan.core.chart import Axis, Chart, Point, Series
from mulligan.core.diagnosis import Diagnosed, Diagnosis, Section
from mulligan.core.wording import counted, percent
from mulligan.diagnose.robustness.figures import ChannelFigures
from mulligan.diagnose.robustness.variants import Skipped

_REMEDIES = {
    "names": "have it take the tools' names from the list that it is given",
    "descriptions": "check that its choice of tool does not hang on a description's exact words",
    "wording": "add the reworded tasks that it fails to your benchmark",
    "results": "have it check each result, and retry or say so when one is unusable",
}


class RobustnessResult(Diagnosed):
    rows: list[ChannelFigures]
    skipped: list[Skipped]
    seed: int
    errors: int
    not_run: int
    budget_spent: bool

    @property
    def exit_code(self) -> int:
        return 3 if self.errors or self.not_run else 0


def describe(rows: Sequence[ChannelFigures], skipped: Sequence[Skipped]) -> Diagnosis:
    by_agent: dict[str, list[ChannelFigures]] = defaultdict(list)
    for row in rows:
        by_agent[row.agent].append(row)
    sections = [Section(title="By channel", chart=_chart(by_agent, damages=False))]
    if any(row.damage and row.change for row in rows):
        sections.append(Section(title="By kind of damage", chart=_chart(by_agent, damages=True)))
    sections += [_table(agent, own) for agent, own in by_agent.items()]
    if reasons := Counter((each.channel, each.reason) for each in skipped):
        headings = ["channel", "variants", "reason"]
        counts = [[channel, f"{n:,}", reason] for (channel, reason), n in reasons.items()]
        sections.append(Section(title="Skipped variants", headings=headings, rows=counts))
    advice = " ".join(_advice(agent, own) for agent, own in by_agent.items())
    return Diagnosis(name="robustness", sections=sections, advice=advice)


def _table(agent: str, rows: Sequence[ChannelFigures]) -> Section:
    return Section(
        title=agent,
        sentence="Pass rates are over the tasks that have both sides, with the change's 95% "
        "interval. Trials that never met the damaged result are left out.",
        headings=["channel", "tasks", "clean", "varied", "change", "never met"],
        rows=[
            [
                row.label,
                f"{row.tasks:,}",
                *(percent(rate.value) if rate else "" for rate in (row.clean, row.varied)),
                row.change.as_points() if row.change else "not measured",
                f"{row.not_met:,}" if row.channel == "results" else "",
            ]
            for row in rows
        ],
    )


def _chart(by_agent: dict[str, list[ChannelFigures]], *, damages: bool) -> Chart:
    series = []
    for agent, every in by_agent.items():
        rows, points = [row for row in every if bool(row.damage) == damages], []
        for x, row in enumerate(rows):
            if change := row.change:
                y, low, high = 100 * change.value, 100 * change.low, 100 * change.high
                points.append(Point(x=x, y=y, low=low, high=high, label=counted(row.tasks, "task")))
        series.append(Series(name=agent, points=points, joined=False))
    labels = [row.damage or row.channel for row in rows]  # Every agent has the same rows.
    return Chart(
        title="Change in the pass rate from the clean tasks",
        x=Axis(title="Damage" if damages else "Channel", categories=list(labels)),
        y=Axis(title="Points"),
        series=series,
    )


def _advice(agent: str, rows: Sequence[ChannelFigures]) -> str:
    measured = [(row.change, row) for row in rows if row.change]
    if not measured:
        return f"Nothing was measured for {agent}: no variant has a trial that counts."
    if not any(row.clean and row.clean.value for _, row in measured):
        return f"{agent} passes none of these tasks clean, so it has nothing to lose."
    shown = [pair for pair in measured if pair[0].high < 0]
    # A channel as a whole comes before one kind of damage, which is a pick among several.
    change, row = min(shown or measured, key=lambda p: (bool(shown and p[1].damage), p[0].value))
    if shown:
        return f"{agent} drops on {row.label}, {change.as_points()}: {_REMEDIES[row.channel]}."
    if failing := [slug for _, each in measured for slug in each.dropped]:
        return (
            f"No drop is shown for {agent}, though it did worse on "
            f"{counted(len(set(failing)), 'variant')}, such as {failing[0]}: read those trials, "
            "and add tasks to narrow the intervals."
        )
    return f"{agent} did no worse on any variant; the intervals say how large a drop could hide."
