"""The paired change in the pass rate on each channel, and how it is shown."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from mulligan.core.chart import Axis, Chart, Point, Series
from mulligan.core.data import Data
from mulligan.core.diagnosis import Diagnosis, Section
from mulligan.core.run import Run
from mulligan.core.statistics import Estimate, Score, mean_over_tasks, paired_difference
from mulligan.core.task import DamageKind
from mulligan.core.trial import Trial
from mulligan.core.wording import counted
from mulligan.diagnose.robustness.variants import DAMAGES, Channel, Skipped, Variants
from mulligan.evals.evidence import injected_at

_REMEDIES = {
    "names": "have it take the tools' names from the list that it is given",
    "descriptions": "check that its choice of tool does not hang on a description's exact words",
    "wording": "add the reworded tasks that it fails to your benchmark",
    "results": "have it check each result, and retry or say so when one is unusable",
}


class Row(Data):
    agent: str
    channel: Channel
    damage: DamageKind | None
    """`None` for the channel as a whole."""
    tasks: int
    """Those with a graded trial on both sides. The rates are over these alone."""
    trials: int
    clean: Estimate | None
    varied: Estimate | None
    change: Estimate | None
    """Varied less clean, so a drop is negative."""
    not_met: int
    """Trials that never made the damaged lookup."""
    ungraded: int
    """The variants' trials that were errors or did not run."""
    skipped: int
    dropped: list[str]
    """The variants that did worse than their clean tasks."""

    @property
    def label(self) -> str:
        return f"{self.channel}: {self.damage}" if self.damage else self.channel


def rows_of(run: Run, variants: Variants) -> list[Row]:
    trials: dict[tuple[str, str], list[Trial]] = defaultdict(list)
    for trial in run.trials:
        if trial.status != "error":
            trials[trial.agent, trial.task].append(trial)

    def row(agent: str, channel: Channel, damage: DamageKind | None) -> Row:
        made, skipped = (
            [each for each in changes if each.channel == channel and damage in (None, each.damage)]
            for changes in (variants.made, variants.skipped)
        )
        by_task: dict[str, list[Trial]] = defaultdict(list)
        dropped, graded, not_met = [], 0, 0
        for change in made:
            own, clean = trials[agent, change.slug], trials[agent, change.task]
            met = [trial for trial in own if not change.damage or injected_at(trial.steps)]
            graded, not_met = graded + len(own), not_met + len(own) - len(met)
            if met and clean:
                by_task[change.task] += met
                dropped += [change.slug] * (_score(met).rate < _score(clean).rate)
        pairs = [(_score(trials[agent, slug]), _score(met)) for slug, met in by_task.items()]
        return Row(
            agent=agent,
            channel=channel,
            damage=damage,
            tasks=len(pairs),
            trials=sum(after.graded for _, after in pairs),
            clean=_rate([before for before, _ in pairs]),
            varied=_rate([after for _, after in pairs]),
            change=paired_difference(pairs) if pairs else None,
            not_met=not_met,
            ungraded=len(made) * run.plan.trials - graded,
            skipped=len(skipped),
            dropped=dropped,
        )

    return [
        row(agent, channel, damage)
        for agent in run.plan.agents
        for channel in variants.channels
        for damage in (None, *(DAMAGES if channel == "results" else ()))
    ]


def _score(trials: Sequence[Trial]) -> Score:
    return Score(sum(trial.status == "pass" for trial in trials), len(trials))


def _rate(scores: Sequence[Score]) -> Estimate | None:
    rates = [float(score.rate) for score in scores]
    return mean_over_tasks(rates, sum(score.graded for score in scores)) if scores else None


def diagnosis_of(rows: Sequence[Row], skipped: Sequence[Skipped], warnings: list[str]) -> Diagnosis:
    by_agent: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        by_agent[row.agent].append(row)
    sections = [Section(title="By channel", chart=_chart(by_agent, damages=False))]
    if any(row.damage and row.change for row in rows):
        sections.append(Section(title="By kind of damage", chart=_chart(by_agent, damages=True)))
    sections += [_table(agent, own) for agent, own in by_agent.items()]
    if reasons := Counter((each.channel, each.reason) for each in skipped):
        sections.append(
            Section(
                title="Skipped variants",
                headings=["channel", "variants", "reason"],
                rows=[[channel, f"{n:,}", reason] for (channel, reason), n in reasons.items()],
            )
        )
    advice = " ".join(_advice(agent, own) for agent, own in by_agent.items())
    return Diagnosis(name="robustness", sections=sections, advice=advice, warnings=warnings)


def _table(agent: str, rows: Sequence[Row]) -> Section:
    return Section(
        title=agent,
        sentence="Pass rates are over the tasks that have both sides, with the change's 95% "
        "interval. Trials that never met the damaged result are left out.",
        headings=["channel", "tasks", "clean", "varied", "change", "never met"],
        rows=[
            [
                row.label,
                f"{row.tasks:,}",
                *(f"{rate.value:.0%}" if rate else "" for rate in (row.clean, row.varied)),
                row.change.as_points() if row.change else "not measured",
                f"{row.not_met:,}" if row.channel == "results" else "",
            ]
            for row in rows
        ],
    )


def _chart(by_agent: dict[str, list[Row]], *, damages: bool) -> Chart:
    by_agent = {
        agent: [row for row in rows if bool(row.damage) == damages]
        for agent, rows in by_agent.items()
    }
    series = [
        Series(
            name=agent,
            joined=False,
            points=[
                Point(
                    x=place,
                    y=100 * row.change.value,
                    low=100 * row.change.low,
                    high=100 * row.change.high,
                    label=counted(row.tasks, "task"),
                )
                for place, row in enumerate(rows)
                if row.change
            ],
        )
        for agent, rows in by_agent.items()
    ]
    labels = [row.damage or row.channel for row in next(iter(by_agent.values()))]
    return Chart(
        title="Change in the pass rate from the clean tasks",
        x=Axis(title="Damage" if damages else "Channel", categories=list(labels)),
        y=Axis(title="Points"),
        series=series,
    )


def _advice(agent: str, rows: Sequence[Row]) -> str:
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
