"""The paired change in the pass rate on each channel."""

from collections import defaultdict

from mulligan.core.data import Data
from mulligan.core.run import Run
from mulligan.core.statistics import Estimate, paired_difference
from mulligan.core.task import DamageKind
from mulligan.core.trial import Trial
from mulligan.diagnose.pass_rates import rate_of, score_of
from mulligan.diagnose.robustness.variants import DAMAGES, Channel, Variants
from mulligan.evals.grade.evidence import injected_at


class ChannelFigures(Data):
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


def rows_of(run: Run, variants: Variants) -> list[ChannelFigures]:
    trials = Run(run.plan, [trial for trial in run.trials if trial.status != "error"]).by_task()

    def row(agent: str, channel: Channel, damage: DamageKind | None) -> ChannelFigures:
        made, skipped = (
            [each for each in changes if each.channel == channel and damage in (None, each.damage)]
            for changes in (variants.made, variants.skipped)
        )
        by_task: dict[str, list[Trial]] = defaultdict(list)
        dropped, graded, not_met = [], 0, 0
        for change in made:
            own, clean = trials[change.slug, agent], trials[change.task, agent]
            met = [trial for trial in own if not change.damage or injected_at(trial.steps)]
            graded, not_met = graded + len(own), not_met + len(own) - len(met)
            if met and clean:
                by_task[change.task] += met
                dropped += [change.slug] * (score_of(met).rate < score_of(clean).rate)
        pairs = [(score_of(trials[slug, agent]), score_of(met)) for slug, met in by_task.items()]
        return ChannelFigures(
            agent=agent,
            channel=channel,
            damage=damage,
            tasks=len(pairs),
            trials=sum(after.graded for _, after in pairs),
            clean=rate_of([before for before, _ in pairs]),
            varied=rate_of([after for _, after in pairs]),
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
