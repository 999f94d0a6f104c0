"""Which of the covered languages a text is in, for the few words that Mulligan writes in it."""

import re

from mulligan.core.language.learnt import BuiltInReader
from mulligan.core.language.sentences import sentences
from mulligan.core.scripts import HAN, KANA

YES = {
    "en": "Yes.",
    "de": "Ja.",
    "es": "Sí.",
    "fr": "Oui.",
    "pt": "Sim.",
    "ja": "はい。",
    "zh": "是的。",
}

_COMMON = {
    "en": "the and you your my i is it to of for please this that with have can not was hi thanks",
    "de": "der das und ich sie mein meine ist nicht bitte ein eine mit für zu ihre wurde danke",
    "es": "el los las y mi su es una un por que del con quiero puede hola gracias la de está",
    "fr": "le les et je vous mon ma votre est pas une un pour avec merci bonjour la de du que",
    "pt": "o os e eu meu minha seu sua é não um uma por com quero olá obrigado foi de que está",
}
_WORDS = {language: frozenset(words.split()) for language, words in _COMMON.items()}
_WORD = re.compile(r"[a-z\u00df-\u024f]+")
_KANA = re.compile(f"[{KANA}]")
_HAN = re.compile(f"[{HAN}]")
_ENOUGH = 4000


def language_of(text: str) -> str | None:
    """A key of `YES`, or `None` for another language. With no sign of any, it is English."""
    text = text[:_ENOUGH]
    each = tuple(sentences(text))
    if each and all({"yes", "no"} <= one.unknown for one in BuiltInReader().read("answer", each)):
        return None
    words = _WORD.findall(text.lower())
    if len(_KANA.findall(text)) + len(_HAN.findall(text)) > len(words):
        return "ja" if _KANA.search(text) else "zh"
    return max(_WORDS, key=lambda language: sum(word in _WORDS[language] for word in words))
