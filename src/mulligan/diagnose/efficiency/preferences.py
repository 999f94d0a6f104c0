"""How often the run with less excess is the one that a person preferred."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from statistics import fmean
from typing import Literal

from mulligan.core.data import Data
from mulligan.core.statistics import Estimate, mean_over_tasks
from mulligan.diagnose.efficiency.figures import Excess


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
