"""A damaged result holds scraps of the true one, which nothing marks as personal."""

from typing import Any

from mulligan.core.conversation import CallStep, Step
from mulligan.core.jsontext import as_text, leaves
from mulligan.core.task import Task
from mulligan.evals.grade.evidence import values


def with_damage_anew(real: Task, anonymised: Task) -> Task:
    """`anonymised`, with each damage's scraps taken from the result that has the stand-ins."""
    recording, recut = list(anonymised.recording), {}
    for index, (old, new) in enumerate(zip(real.recording, anonymised.recording, strict=True)):
        if not (old.damage and new.damage):
            continue
        evidence = {
            each
            for value, swapped in zip(old.damage.evidence, new.damage.evidence, strict=True)
            for each in _stand_ins(value, swapped, old.result, new.result)
        }
        result, cut = new.damage.result, old.damage.result
        if cut and isinstance(cut, str) and as_text(old.result).startswith(cut):
            text = as_text(new.result)
            end = min([len(cut), *(text.find(value) for value in evidence if value in text)])
            result = recut[new.damage.result] = text[:end]
        damage = new.damage.model_copy(update={"result": result, "evidence": sorted(evidence)})
        recording[index] = new.model_copy(update={"damage": damage})

    def mended(step: Step) -> Step:
        if isinstance(step, CallStep) and isinstance(step.result, str) and step.result in recut:
            return step.model_copy(update={"result": recut[step.result]})
        return step

    references = [
        each.model_copy(update={"steps": list(map(mended, each.steps))})
        for each in anonymised.references
    ]
    return anonymised.model_copy(update={"recording": recording, "references": references})


def _stand_ins(value: str, swapped: str, old: Any, new: Any) -> set[str]:
    """Out of its field, a card's last digits or a part of a phone number is only a number."""
    if swapped in values(new) or value not in values(old):
        return {swapped}
    return {
        each
        for before, after in zip(leaves(old), leaves(new), strict=False)
        if value in values(dict([before]))
        for each in values(dict([after])) - values(dict([before]))
    }
