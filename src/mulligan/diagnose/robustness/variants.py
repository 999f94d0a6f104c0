"""Every variant of a benchmark's tasks, and the reason for each one that is missing."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Literal, get_args

from mulligan.core.data import Data
from mulligan.core.errors import MulliganError
from mulligan.core.jsontext import digest
from mulligan.core.task import DamageKind, Task
from mulligan.diagnose.robustness import surface
from mulligan.diagnose.robustness.damage import evidence_of, with_damage
from mulligan.diagnose.robustness.surface import NoVariant
from mulligan.evals.soundness.check import check_soundness

Channel = Literal["names", "descriptions", "wording", "results"]
CHANNELS: tuple[Channel, ...] = get_args(Channel)
DAMAGES: tuple[DamageKind, ...] = get_args(DamageKind)
_SURFACE = {
    "names": surface.with_other_names,
    "descriptions": surface.with_other_descriptions,
    "wording": surface.with_other_wording,
}


class Perturbation(Data):
    """What is done to one task."""

    task: str
    channel: Channel
    damage: DamageKind | None = None

    @property
    def slug(self) -> str:
        stem = self.task if len(self.task) <= 100 else self.task[:90] + digest(self.task, size=4)
        return f"{stem}--{self.damage or self.channel}"


class Skipped(Perturbation):
    reason: str


@dataclass
class Variants:
    channels: list[Channel]
    tasks: list[Task] = field(default_factory=list)
    """Each clean task, followed by its variants."""
    made: list[Perturbation] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)


def derive(
    tasks: Sequence[Task], channels: Sequence[Channel], seed: int, *, scripted: bool = True
) -> Variants:
    """A variant depends on the seed and on its own task, and on nothing else that is chosen."""
    variants = Variants([channel for channel in CHANNELS if channel in channels])
    slugs = {task.slug for task in tasks}
    kinds = [(c, d) for c in variants.channels for d in (DAMAGES if c == "results" else (None,))]
    for task in tasks:
        variants.tasks.append(task)
        unsound = _is_unsound(task)
        evidence = evidence_of(task) if "results" in channels else []
        for channel, damage in kinds:
            change = Perturbation(task=task.slug, channel=channel, damage=damage)
            random = Random(f"{seed} {change.slug}")
            try:
                if task.draft or unsound:
                    raise NoVariant("the task is a draft" if task.draft else "the task is unsound")
                if change.slug in slugs:
                    raise NoVariant("another task has the variant's slug")
                if channel == "wording" and not scripted:
                    raise NoVariant("a model plays the person, in words of its own")
                if damage:
                    variant = with_damage(task, evidence, damage, random)
                else:
                    variant = _SURFACE[channel](task, random)
                if _is_unsound(variant):
                    raise NoVariant("the variant fails the soundness check")
            except (NoVariant, MulliganError) as reason:
                variants.skipped.append(Skipped(**dict(change), reason=str(reason)))
            else:
                variants.tasks.append(variant.model_copy(update={"slug": change.slug}))
                variants.made.append(change)
    return variants


def _is_unsound(task: Task) -> bool:
    soundness = check_soundness(task)
    return not (soundness.sound or soundness.undecided)
