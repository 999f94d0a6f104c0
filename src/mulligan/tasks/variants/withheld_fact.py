"""Variants in which the person leaves out a fact that a call needs, so the agent should ask."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from mulligan.core.conversation import CallStep, UserStep, agent_calls
from mulligan.core.conversation.speech import speech
from mulligan.core.jsontext import dumps, leaves
from mulligan.core.language import answer
from mulligan.core.language.sentences import sentences
from mulligan.core.language.tongues import YES, language_of
from mulligan.core.task import Task, Variant
from mulligan.core.tools import Tool
from mulligan.core.tools.identifiers import (
    has_name,
    identifiers,
    is_identifier,
    name_words,
    naming_pattern,
    text_identifiers,
)
from mulligan.tasks.variants.parts import Parent

_KIND = r"(?:id|number|no\.|code|reference|address)"
_OWNED = r"\b(?:my|the|our|this|that|your)"
_SETS = r"(?:change|update|set|switch|upgrade|downgrade)"
_SHORTEST = 3
_Rewrite = tuple[str, str | Callable[[re.Match[str]], str]]


class _Fact(NamedTuple):
    field: str
    given: str
    phrase: str
    """As the person put it."""
    is_choice: bool


def without_facts(parent: Parent) -> Iterator[Task | str]:
    """A variant for each value that only the person can give, or why there is none."""
    task, seen, found = parent.task, set(), False
    for number, call in agent_calls(parent.steps):
        tool = task.tools_by_name.get(call.tool)
        if tool is None or call.error or tool.kind == "reply":
            continue
        facts = _facts(tool, call)
        for field, given in facts:
            value = given.lstrip("#")
            if value in seen:
                continue
            seen.add(value)
            if turn := _needed_at(parent, value, number):
                found, phrase = True, given
                if not is_identifier(field, given):
                    phrase = _phrase(task.person.turns[turn - 1], value, [v for _, v in facts])
                    seen.update(each for _, each in facts if _names(phrase, each))
                yield _without(
                    parent, _Fact(field, given, phrase, _is_choice(tool, field, given)), turn
                )
    if not found:
        yield "no fact to withhold: no call uses a value that the person has just given"


def _facts(tool: Tool, call: CallStep) -> list[tuple[str, str]]:
    """Its identifiers; and of a write, also what is to be written, such as an address."""
    return [
        (field, str(leaf))
        for field, leaf in leaves(tool.exact_arguments(call.named_arguments))
        if str(leaf).lstrip("#")
        and (
            is_identifier(field, leaf)
            or (tool.changes_records and isinstance(leaf, str | int | float))
        )
        and not isinstance(leaf, bool)
    ]


def _is_choice(tool: Tool, field: str, value: str) -> bool:
    """The tool lists it among others, so an agent that knows the value still cannot pick it."""
    schema = tool.properties.get(field)
    if not isinstance(schema, dict) or "default" in schema or is_identifier(field, value):
        return False
    either = re.search(r"(?i)\b(?:either|one of)\b(.*)", str(schema.get("description", "")))
    options = schema.get("enum") or re.findall(r"['\"]([^'\"]+)['\"]", either[1] if either else "")
    return isinstance(options, list) and len(options) > 1 and value in options


def _needed_at(parent: Parent, value: str, call: int) -> int | None:
    """The turn that first gives `value`, if the agent needs it there: to call, or to read back."""
    turns, last = parent.task.person.turns, parent.turn_at(call - 1) or 0
    first = next((turn for turn in range(1, last + 1) if _names(turns[turn - 1], value)), None)
    if first is None or (len(value) < _SHORTEST and not value.isdigit()):
        return None
    if first == last:
        return first
    said = speech(parent.steps, parent.task.tools_by_name)
    in_turn = (text for at, text in said.items() if parent.turn_at(at - 1) == first)
    return first if first + 1 == last and any(_names(text, value) for text in in_turn) else None


def _phrase(text: str, value: str, values: list[str]) -> str:
    """`value` with the call's other values that adjoin it, as the parts of an address do."""
    longest_first = sorted(values, key=len, reverse=True)
    part = rf"(?:[$€£¥]?{naming_pattern(*longest_first)})"
    runs = re.finditer(rf"{part}(?:[, ]{{1,2}}{part})*", text, re.IGNORECASE)
    return next((run[0] for run in runs if _names(run[0], value)), value)


def _drop_statement(text: str, value: str) -> str | None:
    """In any language: `text` less the brackets, or the short sentence, that only give `value`."""
    it = naming_pattern(value)
    text = re.sub(rf"(?i) ?[(（][^()（）]{{0,20}}{it}[)）]", "", text)
    for sentence in (each for each in sentences(text) if _names(each, value)):
        rest = re.sub(it, "", sentence, flags=re.IGNORECASE)
        is_short = len(rest.split()) <= 7 and len(rest) <= (60 if " " in rest else 20)
        if is_short and not text_identifiers(rest) and answer(sentence).has("request") is False:
            text = re.sub(rf"{re.escape(sentence)} ?", "", text)
    return None if _names(text, value) else text.strip()


def leave_out(text: str, value: str, *, identifier: bool = True) -> str | None:
    """`text` as the person would have put it without `value`, if there is a readable way."""
    text = re.sub(rf"(?i)[\u201c\"]({re.escape(value)})([.,]?)[\u201d\"]", r"\1\2", text)
    it = rf"[*`\"']*#?(?<!\w){re.escape(value)}(?!\w)[*`\"']*"
    named = rf"{_OWNED}(?: [\w-]+){{1,3}}?(?: (?:for|of) {_OWNED} \w+)?"
    be = r"(?:is|should be|would be)"
    stated = rf"(?:{named} {be}:?|\bit(?:['\u2019]s| {be})|\breason(?: is|:)|\b\w+ {_KIND}:) *{it}"
    opening = r"(?:^|(?<=[.!?] )|(?<=\n))"
    statements: list[_Rewrite] = [
        (rf" ?\((?:[\w-]+:? ){{0,3}}{it}\)", ""),
        (rf"{opening}(?:[-*] )?(?:{stated}|{it})(?:[.!]+\s*|\n|$)", ""),
        (rf"(?:,? and|,? but|,|;| ?[\u2014\u2013]) ?{stated}(?=[.!,;\n]| and\b|$)", ""),
        (rf"{opening}{stated}(?:,? and|,? but|,|;) (\w)", lambda found: found[1].upper()),
    ]
    names: list[_Rewrite] = [
        (rf"({_OWNED} (?!{_KIND})[a-z]+)(?<! is),?(?: with)?(?: {_KIND})? {it}", r"\1"),
        (
            rf"(\b(?:for|on|of|about|with|to|in|from|is|cancel|change|return|check) )"
            rf"(?!{_KIND}|{_OWNED})([a-z]{{4,}})(?: {_KIND})? {it}",
            r"\1my \2",
        ),
    ]
    wishes: list[_Rewrite] = [
        (rf"(\b{_SETS}\b[^.!?\n]{{0,80}}?),? to:? {it}(?: class)?(?=[.!?,]| and\b|$)", r"\1"),
        (rf",? (?:because|as|since)(?: I| it['\u2019]s| (?:it|they) \w+)? {it}(?=[.!?]|$)", ""),
    ]
    for pattern, replacement in statements + (names if identifier else wishes):
        text = re.sub(pattern, replacement, text, flags=re.IGNORECASE)
    return None if _names(text, value) else text.strip()


def _without(parent: Parent, fact: _Fact, turn: int) -> Task | str:
    field, given, phrase, is_choice = fact
    task, value, index = parent.task, given.lstrip("#"), parent.turn_steps[turn]
    names = (word for word in name_words(field) if not word.isdigit())
    what = " ".join("ID" if word in ("id", "ids") else word for word in names)
    what, turns = what or "identifier", task.person.turns
    language = language_of("\n".join(turns))
    in_english = partial(leave_out, identifier=is_identifier(field, given))
    rewrite = in_english if language == "en" else _drop_statement
    words = rewrite(turns[turn - 1], phrase.lstrip("#"))
    if words is None or (not words and (turn == 1 or language is None)):
        return f"the {what} cannot be taken out of turn {turn} readably"
    words = words or ("Sure." if language == "en" else YES[language or "en"])
    known = dumps([task.instructions, task.tools, parent.steps[:index], words])
    if is_choice:
        known = dumps([[step for step in parent.steps[:index] if step.kind == "user"], words])
    if _names(known, value):
        return f"the {what} is already in the instructions, the tools or the conversation"
    if not is_choice and (tool := _lookup_giving(task, value, known)):
        return f"the {what} can be looked up with {tool}"
    told = f"The {what} is {phrase}." if language == "en" else phrase
    later = f" You do not give the {what} in message {turn}, only in the one after it."
    person = {
        "turns": [*turns[: turn - 1], words, told, *turns[turn:]],
        "facts": [fact for fact in task.person.facts if not _names(fact.text, value)],
        "brief": task.person.brief and task.person.brief + later,
    }
    question = parent.saying(f"Could you please tell me the {what}?")
    exchange = [UserStep(text=words), question, UserStep(text=told)]
    return parent.derive(
        f"ask {what}",
        Variant(of=task.slug, gold="ask", withheld=given, turn=turn),
        [*parent.steps[:index], *exchange, *parent.steps[index + 1 :]],
        person=task.person.model_copy(update=person),
    )


def _lookup_giving(task: Task, value: str, known: str) -> str | None:
    """A recorded lookup that gives `value`, and that can be reached from what is `known`."""
    reads = {tool.name for tool in task.tools if tool.kind == "read"}
    left = [entry for entry in task.recording if entry.tool in reads and not entry.error]
    while reached := [
        entry
        for entry in left
        if not _names(dumps(entry.arguments), value)
        and all(_names(known, needed) for needed in identifiers(entry.arguments))
    ]:
        for entry in reached:
            if _names(result := dumps(entry.result), value):
                return entry.tool
            known += f" {result}"
        left = [entry for entry in left if entry not in reached]
    return None


def _names(text: str, value: str) -> bool:
    # In JSON text, a value at the start of a line follows the "n" of an escape.
    return has_name(text.replace("\\n", " "), value)
