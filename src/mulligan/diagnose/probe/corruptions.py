"""Right calls, each beside a copy with one well-typed wrong value."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from mulligan.core.conversation import agent_calls
from mulligan.core.jsontext import canonical, digest
from mulligan.diagnose.probe.labels import Case, Example, Labelled, is_gold, right_calls

_Values = dict[tuple[str, str], dict[bytes, Any]]


def by_corruption(cases: Sequence[Case], *, most: int, seed: int) -> Labelled:
    """Up to `most` pairs. A call is here only with its copy, so the two sides differ in no more."""
    right = right_calls(cases)
    values: _Values = defaultdict(dict)
    for example in right.examples:
        for name, value in example.call.named_arguments.items():
            values[example.call.tool, name][canonical(value)] = value
    labelled = Labelled(left_out=right.left_out)
    for example in sorted(right.examples, key=lambda each: _lot(seed, each)):
        if len(labelled.examples) >= 2 * most:
            labelled.left_out["not drawn"] += 1
        elif corrupted := next(_corruptions(example, values, seed), None):
            labelled.examples += [example, corrupted]
        else:
            labelled.left_out["no value to change"] += 1
    return labelled


def _corruptions(example: Example, values: _Values, seed: int) -> Iterator[Example]:
    case, call = example.case, example.call
    made = {each.signature for _, each in agent_calls(case.conversation.steps)}
    names = [name for name in call.named_arguments if name not in case.tools[call.tool].free_text]
    for name in sorted(names, key=lambda name: _lot(seed, example, name)):
        value = call.named_arguments[name]
        # A value that is right elsewhere looks natural, so only the context can tell against it.
        others = [each for each in values[call.tool, name].values() if type(each) is type(value)]
        others.sort(key=lambda other: _lot(seed, example, other))
        for other in (*others, *_near(value)):
            changed = call.model_copy(update={"arguments": call.named_arguments | {name: other}})
            copy = example._replace(call=changed, wrong=True)
            if not (changed.signature in made or is_gold(case, changed) or copy.breaks_schema):
                yield copy


def _near(value: Any) -> list[Any]:
    if isinstance(value, bool):
        return [not value]
    return [value * 2 or value + 1] if isinstance(value, int | float) else []


def _lot(seed: int, example: Example, *more: Any) -> str:
    return digest(seed, example.case.conversation.id, example.step, *more)
