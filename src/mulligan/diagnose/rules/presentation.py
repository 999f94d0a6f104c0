"""The curve as tables, a plot and advice."""

from collections.abc import Sequence

from mulligan.core.chart import Axis, Chart, Point, Series
from mulligan.core.diagnosis import Diagnosed, Diagnosis, Section
from mulligan.core.progress import Note
from mulligan.core.wording import counted
from mulligan.diagnose.rules.curve import CurvePoint
from mulligan.diagnose.rules.variants import Hiding


class RulesResult(Diagnosed):
    rows: list[CurvePoint]
    left_out: dict[str, str]
    stripped: list[str]
    budget_spent: bool

    @property
    def exit_code(self) -> int:
        return 3 if any(row.errors or row.not_run for row in self.rows) else 0


def describe(rows: Sequence[CurvePoint], hiding: Hiding) -> Diagnosis:
    agents: dict[str, list[CurvePoint]] = {}
    for row in rows:
        agents.setdefault(row.agent, []).append(row)
    sections = [Section(title="The curve", chart=_chart(agents)), _accuracy(rows, hiding)]
    if (losses := _losses(rows)).rows:
        sections.append(losses)
    advice = " ".join(f"{agent}: {_advice(own)}" for agent, own in agents.items())
    warnings = [Note(text=text) for text in hiding.warnings]
    return Diagnosis(name="rules", sections=sections, advice=advice, warnings=warnings)


def _accuracy(rows: Sequence[CurvePoint], hiding: Hiding) -> Section:
    sentence = "Generated rules fill what the policy cannot; the agent is not told which they are."
    if hiding.stripped:
        tasks = counted(len(hiding.stripped), "task")
        sentence += f" The pool's rules were first taken out of the instructions of {tasks}."
    return Section(
        title="Accuracy by the number of other rules",
        sentence=sentence,
        headings=["Agent", "Other rules", "Generated", "Tasks", "Passed", "Accuracy", "Ungraded"],
        rows=[
            [
                row.agent,
                _size(row),
                f"{row.generated:,.0f}",
                f"{row.tasks:,}",
                f"{row.passed:,}/{row.graded:,}",
                row.accuracy.as_share() if row.accuracy else "not measured",
                _ungraded(row),
            ]
            for row in rows
        ],
    )


def _losses(rows: Sequence[CurvePoint]) -> Section:
    sentence = "Applying: missed even alone. Finding: the same tasks' drop from alone to the pool."
    if lost := next((row.lost[0] for row in reversed(rows) if row.lost), None):
        sentence += f" One task that was lost: {lost}"
    return Section(
        title="Where the loss is",
        sentence=sentence,
        headings=["Agent", "Other rules", "Tasks", "Applying", "Finding"],
        rows=[
            [r.agent, _size(r), f"{r.paired:,}", r.applying.as_share(), r.finding.as_points()]
            for r in rows
            if r.applying and r.finding
        ],
    )


def _chart(agents: dict[str, list[CurvePoint]]) -> Chart:
    sizes = [
        _size(rows[0]) + " (too long)" * all(row.too_long and not row.graded for row in rows)
        for rows in zip(*agents.values(), strict=True)
    ]
    series = [
        Series(
            name=agent,
            points=[
                Point(x=x, y=a.value, low=a.low, high=a.high, label=counted(row.tasks, "task"))
                for x, row in enumerate(rows)
                if (a := row.accuracy)
            ],
        )
        for agent, rows in agents.items()
    ]
    return Chart(
        title="Accuracy against the size of the pool",
        x=Axis(title="Other rules", categories=sizes),
        y=Axis(title="Accuracy", unit="share"),
        series=series,
    )


def _advice(rows: Sequence[CurvePoint]) -> str:
    """From the largest pool that was measured: picking the worst would find drops in noise."""
    fit = ""
    if overflow := next((row for row in rows if row.too_long), None):
        fit = f" A pool of {overflow.among:,} is too long: send fewer rules."
        if not overflow.among:
            fit = " Some tasks are too long even with their rules alone: shorten those tasks."
    last = next((row for row in reversed(rows) if row.finding), None)
    if not (last and last.finding and last.applying):
        return f"no task was graded both alone and in a pool, so the loss cannot be split.{fit}"
    finding, applying, among = last.finding, last.applying, f"among {last.among:,} other rules"
    if finding.low > 0:
        text = (
            f"finding the rule {among} costs {finding.as_points()}."
            " Give it only the rules that bear on the request, by retrieval or routing."
        )
    elif finding.high <= 0:
        text = f"these tasks show no loss from finding the rule {among}."
    else:
        text = (
            f"these tasks show no clear loss from finding the rule {among},"
            f" and do not rule out one of {100 * finding.high:.0f} points."
        )
    if applying.value:
        text += (
            f" It misses {applying.as_share()} even with its rules alone, which a smaller pool"
            " will not mend: reword those rules, enforce them in tools, or try a stronger model."
        )
    return text + fit


def _size(row: CurvePoint) -> str:
    return f"{row.among:,}" if row.among else "alone"


def _ungraded(row: CurvePoint) -> str:
    counts = {"too long": row.too_long, "broke": row.errors, "not run": row.not_run}
    return ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
