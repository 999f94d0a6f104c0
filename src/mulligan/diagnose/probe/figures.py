"""How well a probe tells wrong calls from right ones, beside the controls."""

from collections.abc import Sequence

import numpy as np

from mulligan.annotate.scoreboard.metrics import Flags, Groups, Scores, auroc
from mulligan.core.conversation.effort import Mean
from mulligan.core.data import Data
from mulligan.core.statistics import Estimate
from mulligan.diagnose.probe.folds import States, best_layer, deal, held_out, out_of_fold
from mulligan.diagnose.probe.labels import Example
from mulligan.diagnose.probe.states import HiddenStates

FEWEST_CALLS = 20
FEWEST_TASKS = 10
SHUFFLES = 10
FALSE_ALARMS = 0.05
"""The share of right calls that a threshold may mark."""
_RESAMPLES = 1000


class Count(Data):
    calls: int
    tasks: int

    @property
    def is_enough(self) -> bool:
        return self.calls >= FEWEST_CALLS and self.tasks >= FEWEST_TASKS


class Yardstick(Data):
    calls: int
    auroc: Estimate
    lead: Estimate
    """The probe's AUROC less this one, on the same calls."""


class Threshold(Data):
    """What a saved probe would mark, by out-of-fold scores."""

    layer: int
    score: float
    wrong_marked: int
    right_marked: int


class ProbeFigures(Data):
    probe: Estimate
    """AUROC, with the layer chosen inside the folds."""
    chosen_layers: list[int]
    by_layer: list[Estimate]
    controls: dict[str, Yardstick | None]
    threshold: Threshold


def count(examples: Sequence[Example], *, wrong: bool) -> Count:
    tasks = [each.case.task for each in examples if each.wrong == wrong]
    return Count(calls=len(tasks), tasks=len(set(tasks)))


def are_enough(examples: Sequence[Example]) -> bool:
    return all(count(examples, wrong=wrong).is_enough for wrong in (True, False))


def measure(
    examples: Sequence[Example], readings: Sequence[HiddenStates], seed: int
) -> tuple[ProbeFigures, Scores]:
    """The figures, and each call's score from a probe that never saw its task."""
    wrong = np.array([each.wrong for each in examples])
    tasks = [each.case.task for each in examples]
    states = np.stack([each.states for each in readings])
    chance = np.random.default_rng(seed)
    labels = np.column_stack([wrong, *(chance.permutation(wrong) for _ in range(SHUFFLES))])
    folds = deal(tasks, wrong, seed)
    held = held_out(states, labels, folds)
    scores, by_layer = held.nested[:, 0], held.by_layer[:, :, 0]
    draws = _draws(tasks, seed)
    probe = _aurocs(wrong, scores, draws)

    def control(values: Scores) -> Yardstick:
        return Yardstick(calls=len(wrong), auroc=_estimate(values), lead=_estimate(probe - values))

    unlikely = -np.array([each.log_probability for each in readings])
    names = out_of_fold(_names(examples), wrong[:, None], folds)[:, 0]
    shuffled = [_aurocs(labels[:, n], held.nested[:, n], draws) for n in range(1, SHUFFLES + 1)]
    # Each shuffle is a new fit, and resampling tasks does not show how much fits vary.
    over_shuffles = Mean.of([float(each[0]) for each in shuffled])
    figures = ProbeFigures(
        probe=_estimate(probe),
        chosen_layers=held.chosen,
        by_layer=[_estimate(_aurocs(wrong, each, draws)) for each in by_layer],
        controls={
            "schema validation": _schema_control(examples, scores, seed),
            "token log probability": control(_aurocs(wrong, unlikely, draws)),
            "tool and agent alone": control(_aurocs(wrong, names, draws)),
            "shuffled labels": Yardstick(
                calls=len(wrong),
                auroc=Estimate(**dict(over_shuffles)),
                lead=_estimate(probe - np.mean(shuffled, axis=0)),
            ),
        },
        threshold=_threshold(by_layer, wrong),
    )
    return figures, scores


def _schema_control(examples: Sequence[Example], scores: Scores, seed: int) -> Yardstick | None:
    known = [at for at, each in enumerate(examples) if each.breaks_schema is not None]
    declared = [examples[at] for at in known]
    if not are_enough(declared):
        return None
    wrong = np.array([each.wrong for each in declared])
    draws = _draws([each.case.task for each in declared], seed)
    values = _aurocs(wrong, np.array([each.breaks_schema for each in declared], float), draws)
    lead = _aurocs(wrong, scores[known], draws) - values
    return Yardstick(calls=len(known), auroc=_estimate(values), lead=_estimate(lead))


def _names(examples: Sequence[Example]) -> States:
    """Some tools and agents go wrong more often. A probe may learn only that."""
    tools = [each.call.tool for each in examples]
    agents = [each.case.conversation.model or "" for each in examples]
    columns = [np.array(names)[:, None] == np.unique(names) for names in (tools, agents)]
    return np.hstack(columns).astype(np.float32)


def _threshold(by_layer: Scores, wrong: Flags) -> Threshold:
    layer = best_layer(by_layer, wrong)
    score = float(np.quantile(by_layer[layer, ~wrong], 1 - FALSE_ALARMS, method="higher"))
    marked = by_layer[layer] > score
    return Threshold(
        layer=layer,
        score=score,
        wrong_marked=int(marked[wrong].sum()),
        right_marked=int(marked[~wrong].sum()),
    )


def _draws(tasks: Sequence[str], seed: int) -> list[Groups]:
    """The calls as they are, and then as bootstrap samples of whole tasks."""
    names, task_of = np.unique(tasks, return_inverse=True)
    even = np.full(len(names), 1 / len(names))
    times = np.random.default_rng(seed).multinomial(len(names), even, _RESAMPLES)
    calls = np.arange(len(tasks))
    return [calls, *(np.repeat(calls, each[task_of]) for each in times)]


def _aurocs(wrong: Flags, scores: Scores, draws: Sequence[Groups]) -> Scores:
    return np.array([auroc(wrong[draw], scores[draw]) for draw in draws], dtype=float)


def _estimate(values: Scores) -> Estimate:
    low, high = np.nanquantile(values[1:], [0.025, 0.975])
    return Estimate(value=values[0], low=low, high=high)
