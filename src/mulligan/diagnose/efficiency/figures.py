"""Each model's excess on its own passes, and the models side by side on the tasks all pass."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from statistics import fmean
from typing import NamedTuple

from mulligan.core.conversation.effort import Mean
from mulligan.core.data import Data
from mulligan.diagnose.efficiency.cases import Domain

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


Passes = Mapping[str, list[Excess]]
"""One model's, by task."""


def excesses(domain: Domain) -> list[Excess]:
    return [
        Excess(id, model, task, took.turns - least.turns, took.calls - least.calls, took.repeats)
        for task, least in domain.references().items()
        for id, model, took in domain.tasks[task]
    ]


def by_model(found: Iterable[Excess]) -> dict[str, Passes]:
    models: dict[str, dict[str, list[Excess]]] = defaultdict(dict)
    for each in found:
        models[each.model].setdefault(each.task, []).append(each)
    return {name: models[name] for name in sorted(models)}


def row(domain: str, model: str, passes: Passes) -> ModelExcess:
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


def compare(domain: str, models: Mapping[str, Passes], *, keep_all: bool) -> Compared:
    """The models on the tasks that they all pass, the leanest first."""
    kept = list(models) if keep_all else _sharing_enough(models)
    tasks = sorted(_shared(models, kept))
    rows = [row(domain, name, {t: models[name][t] for t in tasks}) for name in kept if tasks]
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
