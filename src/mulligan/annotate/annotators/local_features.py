"""A conversation as hashed features. Only its steps are read, so never its outcome."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from sklearn.feature_extraction import FeatureHasher

from mulligan.core.conversation import AgentStep, Step, UserStep
from mulligan.core.jsontext import dumps

WIDTH = 2**18

# Scripts that put no space between words are taken a character at a time.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]|[^\W\d_\u0e00-\u0e7f\u3040-\u9fff]{2,}")
_HASHER = FeatureHasher(WIDTH, input_type="string", alternate_sign=False)


def hashed(conversations: Sequence[Sequence[Step]]) -> list[Any]:
    """Sparse matrices of 0 and 1: the person's words, the agent's, its arguments and conduct."""
    blocks = zip(*map(_features, conversations), strict=True)
    return [_HASHER.transform(block).sign() for block in blocks]


def _features(steps: Sequence[Step]) -> tuple[set[str], ...]:
    person, agent, order, conduct = [], [], ["start"], set[str]()
    counts, calls = Counter[str](), set[tuple[str, str]]()
    for step in steps:
        counts[step.kind] += 1
        if isinstance(step, UserStep):
            person.append(step.words)
        elif isinstance(step, AgentStep):
            agent.append(step.text)
        else:
            tool = f"{step.by} {step.tool}"
            order.append(tool)
            counts[tool] += 1
            calls.add((tool, dumps(step.arguments).lower()))
            if step.error:
                counts["error"] += 1
                conduct.add(f"error in {tool}")
            if not step.result:
                conduct.add(f"nothing from {tool}")
            conduct.update(f"{tool} with {name}" for name in step.named_arguments)
    counts["repeated"] = counts["call"] - len(calls)
    counts["person's text"] = sum(map(len, person)) // 100
    counts["agent's text"] = sum(map(len, agent)) // 100
    conduct.update(f"{first} then {second}" for first, second in pairwise([*order, "end"]))
    # One feature for each doubling lets a linear model find its own cut-offs.
    conduct.update(
        f"{name} {n}" for name, count in counts.items() for n in range(count.bit_length())
    )
    arguments = {f"{tool} {word}" for tool, text in calls for word in _WORD.findall(text)}
    return _words(person), _words(agent), arguments, conduct


def _words(texts: list[str]) -> set[str]:
    return set(_WORD.findall(" ".join(set(" ".join(texts).lower().split()))))
