"""Variants that change how a task reads, and nothing of what is right."""

import re
from random import Random

from mulligan.core.conversation import UserStep
from mulligan.core.jsontext import dumps
from mulligan.core.language import says_yes_or_no
from mulligan.core.language.tongues import language_of
from mulligan.core.task import Task
from mulligan.core.tools.identifiers import name_words
from mulligan.evals.benchmark.renames import Rename, renamed


class NoVariant(Exception):
    """A variant cannot be made or graded. The message is the reason that is counted."""


_VERBS = {
    "get": ("fetch", "retrieve", "read"),
    "list": ("enumerate", "show"),
    "find": ("locate", "lookup"),
    "search": ("query", "browse"),
    "create": ("make", "add"),
    "update": ("change", "edit"),
    "modify": ("change", "edit"),
    "delete": ("remove", "erase"),
    "send": ("dispatch", "issue"),
    "check": ("inspect", "examine"),
    "calculate": ("compute",),
}
_PADDING = (
    "This operation is part of the standard interface.",
    "Its arguments are given as one JSON object.",
    "See the integration guide for general conventions.",
    "Calls may be logged for quality purposes.",
)
_PHRASES = {
    "i would like to": ("I want to", "I wish to"),
    "i'd like to": ("I want to", "I wish to"),
    "i want to": ("I'd like to", "I wish to"),
    "can you": ("could you", "would you"),
    "could you": ("can you", "would you"),
    "thank you": ("thanks", "many thanks"),
    "please": ("kindly", "pls"),
    "bought": ("purchased",),
}
_PHRASE = re.compile(rf"(?<!\S)({'|'.join(_PHRASES)})(?=[,.!?]?(\s|$))", re.IGNORECASE)
_OPENINGS = ("Sorry to bother you.", "I'm typing this on my phone.", "Right, here's the thing.")
_TRIES = 4
"""A slip or an opening may leave it in doubt whether a turn says yes or no."""
_LONG_WORD = re.compile(r"(?<!\S)[a-z]{7,}(?=[,.!?]?(\s|$))")
# Long words that carry a negation, a date or a number.
_WEIGHTY = re.compile(
    r"no|un|in|im|ir|dis|neither|without|except|against|tomorrow|tonight"
    r"|january|february|\w+(day|ber|teen|teenth|ty|tieth)$|seventh|eleventh|twelfth|hundred"
    r"|thousand|million|billion|dollars|percent|quarter|morning|evening|afternoon|minutes"
)


def with_other_names(task: Task, random: Random) -> Task:
    """Each tool under another verb and another spelling, as `get_order` is `fetchOrder`."""
    if not task.tools:
        raise NoVariant("the task has no tools")
    for old in list(task.tools_by_name):
        verb, *rest = name_words(old) if old.isascii() and name_words(old) else ("tool",)
        words = [random.choice(_VERBS.get(verb, (verb,))), *rest]
        camel = words[0] + "".join(map(str.title, words[1:]))
        new = random.choice([camel, "-".join(words), "_".join(["api", *words])])[:56]
        while new in task.tools_by_name:
            new += "_v2"
        task = renamed(task, Rename(old, new))
    return task


def with_other_descriptions(task: Task, random: Random) -> Task:
    """Each description with another opening verb, between sentences that say nothing."""
    if not any(tool.description for tool in task.tools):
        raise NoVariant("no tool has a description")
    tools = []
    for tool in task.tools:
        verb, space, rest = tool.description.partition(" ")
        if others := _VERBS.get(verb.lower()):
            verb = random.choice(others).title()
        before, after = random.sample(_PADDING, 2)
        description = f"{before} {verb}{space}{rest} {after}"
        tools.append(tool.model_copy(update={"description": description}))
    return task.model_copy(update={"tools": tools})


def with_other_wording(task: Task, random: Random) -> Task:
    """The script with other phrases and a slip of the fingers. Facts and consent stay as is."""
    person = task.person
    if language_of("\n".join(person.turns)) != "en":
        raise NoVariant("only a script in English can be reworded")
    held: list[object] = [*(entry.arguments for entry in task.recording), person.facts]
    held += [criterion.without_judge for criterion in task.criteria]
    protected = dumps(held).lower()
    said = {}
    for turn in dict.fromkeys(person.turns):
        opens = turn == person.turns[0] and not task.history
        tries = [
            f"{random.choice(_OPENINGS)} " * opens + _reworded(turn, protected, random)
            for _ in range(_TRIES)
        ]
        safe = (new for new in tries if new != turn and says_yes_or_no(new) is False)
        if says_yes_or_no(turn) is False and (new := next(safe, None)):
            said[turn] = new
    if not said:
        raise NoVariant("the script has no turn that can be reworded safely")
    # The script finds its place in the references by the person's words.
    references = []
    for reference in task.references:
        steps = [
            UserStep(text=said.get(step.words, step.text))
            if isinstance(step, UserStep) and index >= len(task.history)
            else step
            for index, step in enumerate(reference.steps)
        ]
        references.append(reference.model_copy(update={"steps": steps}))
    person = person.model_copy(update={"turns": [said.get(turn, turn) for turn in person.turns]})
    return task.model_copy(update={"person": person, "references": references})


def _reworded(turn: str, protected: str, random: Random) -> str:
    def other_phrase(found: re.Match[str]) -> str:
        new = random.choice(_PHRASES[found[0].lower()])
        return new[0].upper() + new[1:] if found[0][0].isupper() else new

    # What stands in quotation marks may have to reach a tool as it is.
    parts = re.split(r'("[^"]*"|“[^”]*”)', turn)
    parts[::2] = [_PHRASE.sub(other_phrase, part) for part in parts[::2]]
    slips = [
        (index, found)
        for index in range(0, len(parts), 2)
        for found in _LONG_WORD.finditer(parts[index])
        if found[0] not in protected and not _WEIGHTY.match(found[0])
    ]
    if slips:
        index, found = random.choice(slips)
        text, at = parts[index], random.randrange(found.start() + 2, found.end() - 2)
        parts[index] = text[:at] + text[at + 1] + text[at] + text[at + 2 :]
    return "".join(parts)
