"""All the figures of `diagnose efficiency`."""

from collections import Counter
from collections.abc import Iterable, Sequence

from mulligan.core.data import Data
from mulligan.core.errors import MulliganError, suggest
from mulligan.diagnose.efficiency.cases import Sample
from mulligan.diagnose.efficiency.figures import (
    Compared,
    Excess,
    Row,
    by_model,
    compare,
    excesses,
    row,
)
from mulligan.diagnose.efficiency.preferences import Preferences, predict


class Basis(Data):
    """What one domain's figures rest on."""

    domain: str
    own_references: int
    shortest_runs: int
    """How many tasks have each kind of reference."""
    policies: int
    """Versions of the instructions that were taken as one domain."""


class Report(Data):
    rows: list[Row]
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
) -> Report:
    """`only` chooses the models that are shown. References come from every model all the same."""
    for name in only:
        if name not in sample.models:
            advice = suggest(name, sorted(sample.models))
            raise MulliganError(f'there is no model or agent "{name}".', advice=advice)
    rows: list[Row] = []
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
    return Report(
        rows=rows,
        comparisons=comparisons,
        domains=bases,
        read=len(sample.ids),
        left_out=dict(+left_out),
        unmeasured_models=sorted(set(only or sample.models) - {each.model for each in rows}),
        preferences=None if choices is None else predict(choices, measured, sample.ids),
    )
