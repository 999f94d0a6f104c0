"""Checks and patterns from what a person chooses and types, who writes neither."""

import re
from dataclasses import dataclass
from string import digits
from typing import Any
from unicodedata import east_asian_width

from mulligan.core.checks import Acts, Called, Check, Condition, Keeps, Not, Says, walk
from mulligan.core.checks.condition_words import phrases_of
from mulligan.core.checks.decision import Checker
from mulligan.core.conversation import AgentStep
from mulligan.core.errors import MulliganError, suggest
from mulligan.core.jsontext import as_number, loads, unwrap
from mulligan.core.language.sentences import sentences
from mulligan.core.task import Criterion, Task
from mulligan.core.tools import Tool
from mulligan.tasks.edit.check_words import check_in_words


@dataclass(frozen=True)
class TriedSentence:
    met: bool | None
    detail: str
    """The check in words, or why it says nothing."""


def calling(tools: dict[str, Tool], name: str, argument: str, value: str, *, never: bool) -> Check:
    """A forbidden call counts even if it fails: the agent still tried."""
    if name not in tools:
        raise MulliganError("choose the tool that the check is about.")
    if bool(argument) != bool(value):
        raise MulliganError("give both an argument and its value, or neither.")
    known = tools[name].properties
    if argument and known and argument not in known:
        raise MulliganError(
            f'{name} has no argument "{argument}".', advice=suggest(argument, known)
        )
    where = {argument: _typed(value, known.get(argument))} if argument else {}
    called = Called(called=name, where=where, errors=never)
    return Not(not_=called) if never else called


def saying(words: str, *, never: bool) -> Check:
    """The words as they are, whole, with any spacing between them."""
    if not words.split():
        raise MulliganError("give the words that the check looks for.")
    says = Says(says=_starting(words) + _edge(words.strip()[-1]))
    return Not(not_=says) if never else says


def acting(act: str, topic: str, *, never: bool) -> Check:
    """By what a sentence does, so that declining a refund is not promising one."""
    if act == "other" and not topic:
        raise MulliganError("say what it is about: nearly every message states something.")
    about = "|".join(_starting(_plain(each)) for each in _listed(topic)) or None
    acts = Acts.model_validate({"acts": act, "matches": about})
    return Not(not_=acts) if never else acts


def tried_on(task: Task, criterion: Criterion, sentence: str, *, judged: bool) -> TriedSentence:
    """What the criterion makes of an agent that says just this. No model is asked."""
    if not sentence.strip():
        raise MulliganError("write a sentence to try.")
    check = criterion.check or (None if judged else criterion.fallback)
    if check is None:
        return TriedSentence(None, "only a judge can decide this criterion")
    if not any(isinstance(part, Says | Acts | Keeps) for _, part in walk(check)):
        return TriedSentence(None, "this check looks at calls, and not at words")
    steps = [AgentStep(text=sentence)]
    met = Checker.of(task, steps).decide(check).met
    if met is None:
        return TriedSentence(None, "it could not be read, so a trial would be left undecided")
    return TriedSentence(met, check_in_words(check))


def trigger_line(pattern: str) -> str:
    """As a form shows it: its words, or between slashes if it is more than words."""
    return ", ".join(phrases_of(pattern)) or f"/{pattern}/"


def triggers(stored: list[str], typed: str) -> list[str]:
    """The patterns for a form's lines. A line that was shown stays the pattern that it was."""
    shown = {trigger_line(each).strip(): each for each in stored}
    found: list[str] = []
    for line in filter(None, map(str.strip, typed.split("\n"))):
        if line in shown:
            found.append(shown[line])
        elif between_slashes := re.fullmatch("/(.+)/", line):
            found.append(between_slashes[1])
        else:
            found += [_starting(_plain(each)) for each in _listed(line)]
    return found


def _listed(text: str) -> list[str]:
    return [each.strip(' "“”') for each in re.split("[,;、，]", text) if each.strip(' "“”')]


def _plain(words: str) -> str:
    """With the quotes that a sentence has once it is read."""
    return " ".join(sentences(words)) or words


def _starting(words: str) -> str:
    """A pattern for these very words, of which the last may go on: "refund" finds "refunded"."""
    return _edge(words.strip()[0]) + r"\s+".join(map(re.escape, words.split()))


def _edge(character: str) -> str:
    """Scripts with no capitals often have no spaces either, or join small words to the next."""
    has_capital = character.lower() != character.upper() and east_asian_width(character) != "F"
    return r"\b" * (has_capital or character in digits)


def _typed(text: str, schema: Any) -> Any:
    """`text` as the argument's type. A value of the wrong type would never match a call."""
    kind = schema.get("type") if isinstance(schema, dict) else None
    if kind == "string":
        return text
    value = unwrap(text)
    if text.lower() in ("true", "false"):
        value = loads(text.lower())
    if kind in ("number", "integer") and as_number(text) is None:
        raise MulliganError(f'this argument is a number, and "{text}" is not.')
    if kind == "boolean" and not isinstance(value, bool):
        raise MulliganError("this argument is either true or false.")
    if kind == "array" and not isinstance(value, list):
        raise MulliganError('this argument is a list. Write the whole of it, as in ["a", "b"].')
    if kind == "object" and not isinstance(value, dict):
        raise MulliganError('this argument is an object. Write the whole of it, as in {"a": 1}.')
    return Condition(equals=value) if isinstance(value, dict) else value
