"""All the figures of efficiency, with how often people preferred the run with less excess."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import fmean
from typing import Literal

from mulligan.core.data import Data
from mulligan.core.errors import MulliganError, suggest
from mulligan.core.statistics import Estimate, mean_over_tasks
from mulligan.diagnose.efficiency.cases import Sample
from mulligan.diagnose.efficiency.figures import (
    Compared,
    Excess,
    ModelExcess,
    by_model,
    compare,
    excesses,
    row,
)


class Prediction(Data):
    pairs: int
    right: int
    tasks: int
    share: Estimate | None
    """The mean over tasks, since the pairs of one task share their runs."""


class Preferences(Data):
    pairs: int
    ties: int
    unknown: int
    unknown_ids: list[str]
    unmeasured: int
    """Pairs with a run that did not pass, or has no reference."""
    turns: Prediction
    equal_turns: int
    calls: Prediction
    equal_calls: int
    turns_against_calls: Prediction
    """Where one run has fewer turns and the other fewer calls: how often turns were right."""

    @property
    def decisive(self) -> Literal["turns", "calls"] | None:
        """The two counts rise together, so an idle one looks predictive until they disagree."""
        contest, turns, calls = self.turns_against_calls.share, self.turns.share, self.calls.share
        if contest and turns and min(contest.low, turns.low) > 0.5:
            return "turns"
        return "calls" if contest and calls and contest.high < 0.5 < calls.low else None


def predict(
    choices: Iterable[tuple[str, str, bool]], measured: Mapping[str, Excess], ids: Collection[str]
) -> Preferences:
    """Each choice is the id preferred, the other id, and whether it was a tie after all."""
    pairs = ties = unknown = unmeasured = 0
    strangers: dict[str, None] = {}
    gaps = []
    for chosen, other, tie in choices:
        pairs += 1
        if missing := [id for id in (chosen, other) if id not in ids]:
            unknown += 1
            strangers |= dict.fromkeys(missing)
        elif tie:
            ties += 1
        elif (won := measured.get(chosen)) and (lost := measured.get(other)):
            gaps.append((min(won.task, lost.task), lost.turns - won.turns, lost.calls - won.calls))
        else:
            unmeasured += 1
    return Preferences(
        pairs=pairs,
        ties=ties,
        unknown=unknown,
        unknown_ids=list(strangers),
        unmeasured=unmeasured,
        turns=_prediction((task, turns > 0) for task, turns, _ in gaps if turns),
        equal_turns=sum(not turns for _, turns, _ in gaps),
        calls=_prediction((task, calls > 0) for task, _, calls in gaps if calls),
        equal_calls=sum(not calls for _, _, calls in gaps),
        turns_against_calls=_prediction(
            (task, turns > 0) for task, turns, calls in gaps if turns * calls < 0
        ),
    )


def _prediction(guesses: Iterable[tuple[str, bool]]) -> Prediction:
    tasks = defaultdict(list)
    for task, right in guesses:
        tasks[task].append(right)
    pairs = sum(map(len, tasks.values()))
    return Prediction(
        pairs=pairs,
        right=sum(map(sum, tasks.values())),
        tasks=len(tasks),
        share=mean_over_tasks([fmean(own) for own in tasks.values()], pairs) if tasks else None,
    )


class Basis(Data):
    """What one domain's figures rest on."""

    domain: str
    own_references: int
    shortest_runs: int
    """How many tasks have each kind of reference."""
    policies: int
    """Versions of the instructions that were taken as one domain."""


class EfficiencyFigures(Data):
    rows: list[ModelExcess]
    comparisons: list[Compared]
    domains: list[Basis]
    read: int
    left_out: dict[str, int]
    unmeasured_models: list[str]
    preferences: Preferences | None


def measure(
    sample: Sample,
    only: Sequence[str] = (),
    choices: Iterable[tuple[str, str, bool]] | None = None,
) -> EfficiencyFigures:
    """`only` chooses the models that are shown. References come from every model all the same."""
    for name in only:
        if name not in sample.models:
            advice = suggest(name, sorted(sample.models))
            raise MulliganError(
                f'there is no model or agent "{name}".', advice=advice, code="no_such_model"
            )
    rows: list[ModelExcess] = []
    measured: dict[str, Excess] = {}
    comparisons, bases, left_out = [], [], Counter(sample.left_out)
    for domain in sample.domains:
        found, tasks = excesses(domain), domain.references().keys()
        left_out["its task's only pass"] += len(domain.tasks) - len(tasks)
        measured |= {e.id: e._replace(task=f"{domain.name}: {e.task}") for e in found}
        if not (models := by_model(each for each in found if not only or each.model in only)):
            continue
        rows += [row(domain.name, name, passes) for name, passes in models.items()]
        if len(models) > 1:
            comparisons.append(compare(domain.name, models, keep_all=bool(only)))
        own = len(tasks & domain.own_references.keys())
        bases.append(
            Basis(
                domain=domain.name,
                own_references=own,
                shortest_runs=len(tasks) - own,
                policies=len(domain.policies),
            )
        )
    return EfficiencyFigures(
        rows=rows,
        comparisons=comparisons,
        domains=bases,
        read=len(sample.ids),
        left_out=dict(+left_out),
        unmeasured_models=sorted(set(only or sample.models) - {each.model for each in rows}),
        preferences=None if choices is None else predict(choices, measured, sample.ids),
    )
