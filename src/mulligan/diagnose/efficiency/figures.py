"""Each model's excess, alone and beside the others, and how often people preferred less of it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import fmean
from typing import Literal, NamedTuple

from mulligan.core.conversation.effort import Mean
from mulligan.core.data import Data
from mulligan.core.errors import MulliganError, suggest
from mulligan.core.statistics import Estimate, mean_over_tasks
from mulligan.diagnose.efficiency.cases import Sample

ENOUGH_TASKS = 10
_MOST_NAMED = 10


class Excess(NamedTuple):
    """Of one passing run. Below zero, it took fewer than its reference."""

    id: str
    model: str
    task: str
    turns: int
    calls: int
    repeats: int


class ModelExcess(Data):
    domain: str
    model: str
    tasks: int
    passes: int
    excess_turns: Mean
    excess_calls: Mean
    repeats: int
    repeating: list[str]
    """The first ids of those with a repeat."""
    longest: list[str]
    """The ids with the most excess turns."""
    behind_leanest: Mean | None = None
    """In a comparison: its turns less those of the first row's model, task by task."""


class Compared(Data):
    domain: str
    tasks: list[str]
    rows: list[ModelExcess]
    left_out: list[str]
    """Models that share too few passed tasks with the rest."""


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


Passes = Mapping[str, list[Excess]]
"""One model's, by task."""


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
        tasks = domain.references()
        found = [
            Excess(id, model, task, its.turns - least.turns, its.calls - least.calls, its.repeats)
            for task, least in tasks.items()
            for id, model, its in domain.tasks[task]
        ]
        left_out["its task's only pass"] += len(domain.tasks) - len(tasks)
        measured |= {e.id: e._replace(task=f"{domain.name}: {e.task}") for e in found}
        if not (models := _by_model(each for each in found if not only or each.model in only)):
            continue
        rows += [_row(domain.name, name, passes) for name, passes in models.items()]
        if len(models) > 1:
            comparisons.append(_compare(domain.name, models, keep_all=bool(only)))
        own = len(tasks.keys() & domain.own_references.keys())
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
        preferences=None if choices is None else _predict(choices, measured, sample.ids),
    )


def _by_model(found: Iterable[Excess]) -> dict[str, Passes]:
    models: dict[str, dict[str, list[Excess]]] = defaultdict(dict)
    for each in found:
        models[each.model].setdefault(each.task, []).append(each)
    return {name: models[name] for name in sorted(models)}


def _row(domain: str, model: str, passes: Passes) -> ModelExcess:
    every = [each for own in passes.values() for each in own]
    longest = sorted((each for each in every if each.turns > 0), key=lambda each: -each.turns)
    return ModelExcess(
        domain=domain,
        model=model,
        tasks=len(passes),
        passes=len(every),
        excess_turns=Mean.of([_turns(own) for own in passes.values()]),
        excess_calls=Mean.of([fmean(each.calls for each in own) for own in passes.values()]),
        repeats=sum(each.repeats for each in every),
        repeating=[each.id for each in every if each.repeats][:_MOST_NAMED],
        longest=[each.id for each in longest[:_MOST_NAMED]],
    )


def _compare(domain: str, models: Mapping[str, Passes], *, keep_all: bool) -> Compared:
    """The models on the tasks that they all pass, the leanest first."""
    kept = list(models) if keep_all else _sharing_enough(models)
    tasks = sorted(_shared(models, kept))
    rows = [_row(domain, name, {t: models[name][t] for t in tasks}) for name in kept if tasks]
    rows.sort(key=lambda each: each.excess_turns.value)
    for index, each in enumerate(rows[1:], start=1):
        own, leanest = models[each.model], models[rows[0].model]
        behind = Mean.of([_turns(own[task]) - _turns(leanest[task]) for task in tasks])
        rows[index] = each.model_copy(update={"behind_leanest": behind})
    left_out = [name for name in models if name not in kept]
    return Compared(domain=domain, tasks=tasks, rows=rows, left_out=left_out)


def _sharing_enough(models: Mapping[str, Passes]) -> list[str]:
    """Leave out the model that narrows the shared tasks most, until there are enough.

    Where no two models pass that many together, as many as the closest two do are enough.
    """
    pairs = ((one, other) for one in models for other in models if one < other)
    enough = min(ENOUGH_TASKS, max(len(_shared(models, pair)) for pair in pairs))
    kept = [name for name in models if len(models[name]) >= enough]

    def gain(name: str) -> tuple[int, int]:
        return len(_shared(models, [other for other in kept if other != name])), -len(models[name])

    while len(kept) > 2 and len(_shared(models, kept)) < enough:
        kept.remove(max(kept, key=gain))
    return kept


def _shared(models: Mapping[str, Passes], names: Collection[str]) -> set[str]:
    return set.intersection(*(set(models[name]) for name in names))


def _turns(own: list[Excess]) -> float:
    return fmean(each.turns for each in own)


def _predict(
    choices: Iterable[tuple[str, str, bool]], measured: Mapping[str, Excess], ids: Collection[str]
) -> Preferences:
    """Each choice is the id preferred, the other id, and whether it was a tie after all."""
    pairs = ties = unknown = 0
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
    return Preferences(
        pairs=pairs,
        ties=ties,
        unknown=unknown,
        unknown_ids=list(strangers),
        unmeasured=pairs - ties - unknown - len(gaps),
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
