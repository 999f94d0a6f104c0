"""Variants in which the person leaves out a fact that a call needs, so the agent should ask."""

import re
from collections.abc import Iterator

from mulligan.core.conversation import UserStep, agent_calls
from mulligan.core.jsontext import dumps, leaves
from mulligan.core.language.tongues import language_of
from mulligan.core.task import Task, Variant
from mulligan.core.tools.identifiers import identifiers, is_identifier, name_words, naming_pattern
from mulligan.tasks.variants.parts import Parent

_KIND = r"(?:id|number|no\.|code|reference|address)"
_OWNED = r"\b(?:my|the|our|this|that|your)"


def without_facts(parent: Parent) -> Iterator[Task | str]:
    """A variant for each identifier that only the person can give, or why there is none."""
    task, seen, found = parent.task, set(), False
    if language_of("\n".join(task.person.turns)) != "en":
        yield "no fact is withheld: only turns in English can be rewritten without one"
        return
    for number, call in agent_calls(parent.steps):
        tool, turn = task.tools_by_name.get(call.tool), parent.turn_at(number - 1)
        if tool is None or turn is None or call.error or tool.kind == "reply":
            continue
        for field, leaf in leaves(tool.exact_arguments(call.named_arguments)):
            value = str(leaf).lstrip("#")
            if value and value not in seen and is_identifier(field, leaf):
                seen.add(value)
                if _names(task.person.turns[turn - 1], value):
                    found = True
                    yield _without(parent, field, str(leaf), turn)
    if not found:
        yield "no fact to withhold: no call uses an identifier that the person has just given"


def leave_out(text: str, value: str) -> str | None:
    """`text` as the person would have put it without `value`, if there is a readable way."""
    it = rf"[*`\"']*#?(?<!\w){re.escape(value)}(?!\w)[*`\"']*"
    named = rf"{_OWNED}(?: [\w-]+){{1,3}}?(?: (?:for|of) {_OWNED} \w+)?"
    stated = rf"(?:{named} is:?|\bit(?:['\u2019]s| is)|\b\w+ {_KIND}:) *{it}"
    opening = r"(?:^|(?<=[.!?] )|(?<=\n))"
    for pattern, replacement in (
        (rf" ?\((?:[\w-]+:? ){{0,3}}{it}\)", ""),
        (rf"{opening}(?:[-*] )?(?:{stated}|{it})(?:[.!]+\s*|\n|$)", ""),
        (rf"(?:,? and|,? but|,|;| ?[\u2014\u2013]) ?{stated}(?=[.!,;\n]| and\b|$)", ""),
        (rf"{opening}{stated}(?:,? and|,? but|,|;) (\w)", lambda found: found[1].upper()),
        (rf"({_OWNED} (?!{_KIND})[a-z]+)(?<! is),?(?: with)?(?: {_KIND})? {it}", r"\1"),
        (
            rf"(\b(?:for|on|of|about|with|to|in|from|is|cancel|change|return|check) )"
            rf"(?!{_KIND}|{_OWNED})([a-z]{{4,}})(?: {_KIND})? {it}",
            r"\1my \2",
        ),
    ):
        text = re.sub(pattern, replacement, text, flags=re.IGNORECASE)
    return None if _names(text, value) else text.strip()


def _without(parent: Parent, field: str, given: str, turn: int) -> Task | str:
    task, value, index = parent.task, given.lstrip("#"), parent.turn_steps[turn]
    what = " ".join("ID" if word in ("id", "ids") else word for word in name_words(field))
    what, turns = what or "identifier", task.person.turns
    words = leave_out(turns[turn - 1], value)
    if words is None or (not words and turn == 1):
        return f"the {what} cannot be taken out of turn {turn} readably"
    words = words or "Sure."
    known = dumps([task.instructions, task.tools, parent.steps[:index], words])
    if _names(known, value):
        return f"the {what} is already in the instructions, the tools or the conversation"
    if tool := _lookup_giving(task, value, known):
        return f"the {what} can be looked up with {tool}"
    answer = f"The {what} is {given}."
    later = f" You do not give the {what} in message {turn}, only in the one after it."
    person = {
        "turns": [*turns[: turn - 1], words, answer, *turns[turn:]],
        "facts": [fact for fact in task.person.facts if not _names(fact.text, value)],
        "brief": task.person.brief and task.person.brief + later,
    }
    question = parent.saying(f"Could you please tell me the {what}?")
    exchange = [UserStep(text=words), question, UserStep(text=answer)]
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
    return bool(re.search(naming_pattern(value), text.replace("\\n", " "), re.IGNORECASE))
