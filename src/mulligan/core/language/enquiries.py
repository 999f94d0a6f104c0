"""Whether a person only asks for facts, so that "no" is no answer to them."""

import re
from collections.abc import Iterable

from mulligan.core.language import answer

_FOR_A_FACT = re.compile(
    r"\b(where|when|which|who|what(?! about| if)|how (much|many|long|far|late)"
    r"|wo|wann|welche[mnrs]?|wer|wie ?(viele?|lange|hoch|weit|ist|lautet)|was (ist|kostet)"
    r"|dónde|cuándo|cuál(es)?|cuánt[oa]s?|quién|(?<!por )qué"
    r"|où|quand|quel(le)?s?|combien"
    r"|onde|quando|qual|quais|quant[oa]s?|quem)\b"
    r"|いつ|どこ|いくら|いくつ|どれ|何[時日個件]"
    r"|哪|多少|多久|(?<!为)什么|何时|几[点号天个]",
    re.IGNORECASE,
)
_CLAUSE = re.compile(r"[,;:¿，、]|\b(?:and|und|y|et|e|tell me|know)\b", re.IGNORECASE)


def only_enquires(messages: Iterable[str]) -> bool:
    """They ask where, when, what or how much, and nothing that may be a wish or a yes-or-no."""
    enquires = False
    for sentence, meaning in (part for text in messages for part in answer(text).parts):
        if "request" in meaning or "go" in meaning:
            return False
        if "question" in meaning and _asks_for_a_fact(sentence):
            enquires = True
        elif meaning.has("question") is not False or meaning.has("request") is not False:
            return False
    return enquires


def _asks_for_a_fact(sentence: str) -> bool:
    """In Latin script the word must open a clause: "Can I cancel when it is late?" does not ask."""
    for clause in map(str.strip, _CLAUSE.split(sentence)):
        if (found := _FOR_A_FACT.search(clause)) and (not found.start() or not found[1]):
            return True
    return False
