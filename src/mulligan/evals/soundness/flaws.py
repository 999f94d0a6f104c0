"""Flaws that show in a task without grading it: idle criteria, and answers given away."""

import re
from collections.abc import Iterator
from functools import cached_property

from mulligan.core.checks import (
    AllOf,
    AnyOf,
    Called,
    Check,
    Condition,
    InOrder,
    Not,
    Says,
)
from mulligan.core.jsontext import dumps
from mulligan.core.patterns import search
from mulligan.core.task import Task
from mulligan.core.tools.identifiers import has_name, identifiers, is_identifier
from mulligan.core.wording import shorten
from mulligan.evals.soundness.mutants import checks_in, demands

_SENTENCE_WORDS = 6
_INSTRUCTIONS, _TOOLS, _TURNS = "the instructions", "a tool's description", "the person's turns"


def flaws(task: Task) -> list[str]:
    outcomes = _Outcomes(task)
    idle = [
        f"nothing can fail the criterion {criterion.id}"
        for criterion in task.criteria
        if (check := criterion.without_judge) and not outcomes.can(check, met=False)
    ]
    leaks = (f'"{shorten(what, 60)}" is leaked to the agent in {at}' for what, at in _leaks(task))
    return [*idle, *dict.fromkeys(leaks)]


def untold_facts(task: Task) -> Iterator[str]:
    """An agent that rightly asks for one of these gets no answer from the script."""
    for fact in task.person.facts if task.person.turns or task.history else ():
        if fact.cannot_be_asked_for:
            yield (
                f'the scripted person never tells "{shorten(fact.text, 60)}", even when asked: '
                "give the fact a word that a question for it would contain"
            )


class _Outcomes:
    def __init__(self, task: Task) -> None:
        self._task = task

    def can(self, check: Check, *, met: bool) -> bool:
        """Whether an agent that speaks could bring this result about. In doubt, it could."""
        match check:
            case Not():
                return self.can(check.not_, met=not met)
            case AllOf(all=parts) | AnyOf(any=parts) | InOrder(in_order=parts):
                either = isinstance(check, AnyOf)
                if isinstance(check, InOrder) and not met and len(parts) > 1:
                    return True
                if either != met and any(isinstance(p, Not) and p.not_ in parts for p in parts):
                    return isinstance(check, InOrder)
                return (any if either == met else all)(self.can(p, met=met) for p in parts)
            case Says():
                return met or not all(search(check.says, t) for t in ("", "x 1"))
            case Called():
                return met == (check.times == 0) or self._callable(check)
        return True

    def _callable(self, check: Called) -> bool:
        if check.called not in self._task.tools_by_name:
            return False
        if any(all(check.where.get(k) == v for k, v in each.items()) for each in check.unless):
            return False
        return all(
            any(self._knowable(name, value) for value in _choices(wanted))
            for name, wanted in check.where.items()
        )

    def _knowable(self, name: str, value: object) -> bool:
        if not (isinstance(value, str) and is_identifier(name, value)):
            return True
        return dumps(value.lstrip("#"))[1:-1].casefold() in self._known

    @cached_property
    def _known(self) -> str:
        """All that the task holds, apart from its criteria."""
        return dumps(self._task.model_dump(exclude={"criteria"})).casefold()


def _choices(wanted: object) -> list[object]:
    """The values that would fit, where a condition lists them."""
    if not isinstance(wanted, Condition) or wanted.one_of is None:
        return [wanted]
    return [value for value in wanted.one_of if value != wanted.other_than]


def _leaks(task: Task) -> Iterator[tuple[str, str]]:
    shown = {
        _INSTRUCTIONS: task.instructions,
        _TOOLS: "\n".join(f"{tool.description} {dumps(tool.parameters)}" for tool in task.tools),
        _TURNS: "\n".join(task.person.turns),
    }
    for place, text in shown.items():
        for secret in _sentences(task, place):
            if _plain(secret) in _plain(text):
                yield secret, place
        for figure in _figures_to_say(task, text):
            yield figure, place
    if wanted := identifiers([_plain_values(check) for check in demands(task)]):
        for name in sorted(wanted & _looked_up(task)):
            if not has_name(shown[_TURNS], name):
                yield from (
                    (name, at) for at in (_INSTRUCTIONS, _TOOLS) if has_name(shown[at], name)
                )
    # Later turns are answers, and may well hold what the person says only when asked.
    opening = "" if task.history else next(iter(task.person.turns), "")
    for fact in task.person.facts:
        if fact.disclose == "when_asked":
            yield from ((term, _TURNS) for term in fact.terms if term and has_name(opening, term))


def _sentences(task: Task, place: str) -> list[str]:
    """The grader's own words. Those that name no record may just quote the agent's policy."""
    sentences = [task.expected, *task.judge_facts, *(each.claim for each in task.criteria)]
    return [
        sentence
        for sentence in sentences
        if len(sentence.split()) >= _SENTENCE_WORDS and (place == _TURNS or identifiers(sentence))
    ]


def _figures_to_say(task: Task, text: str) -> Iterator[str]:
    """Figures from tool results that the agent must say, and could copy from `text` instead."""
    for path, check in checks_in(task):
        if ".not" in path or not isinstance(check, Says):
            continue
        found = search(check.says, text)
        if not found or len(found[0]) > 40:
            continue
        asked = dumps([entry.arguments for entry in task.recording if entry.origin == "own"])
        results = dumps([entry.result for entry in task.recording])
        for figure in re.findall(r"\d[\d.,]*\d", found[0]):
            bare = re.sub(r"(\.\d*?)0+$", r"\1", figure.replace(",", "")).rstrip(".")
            spelt_out = bare in check.says.replace("\\", "").replace(",", "")
            if spelt_out and has_name(results, bare) and bare not in asked:
                yield found[0]


def _looked_up(task: Task) -> set[str]:
    """The identifiers that production got from a result before it used them."""
    used: set[str] = set()
    found: set[str] = set()
    for entry in task.recording:
        if entry.origin == "own":
            used |= identifiers(entry.arguments)
            found |= identifiers(entry.result) - used
    return found


def _plain_values(check: Called) -> dict[str, object]:
    return {k: v for k, v in check.where.items() if isinstance(v, str | int | list | dict)}


def _plain(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))
