"""Whether two free texts ask for the same thing."""

import re
from itertools import pairwise
from unicodedata import normalize

from mulligan.core.scripts import SPACELESS

_WORD = re.compile(r"\w+(?:[-.:/@']\w+)*")
_SPACELESS = re.compile(f"[{SPACELESS}]+")
_SPACELESS_FILLER = re.compile("について|ください|教えて|ですか|[のをはがに]|请问|[请的吗呢]")
_SPACELESS_DECISIVE = re.compile(
    "[不没沒无無非未别別〇零一二两兩三四五六七八九十百千万萬]|ない|なし|ません|以外|ไม่"
    "|[今明昨前后後去来來][日天年月週周]|[上下先本][周週月]|[月火水木金土日]曜|(?:星期|周|週)[日天]"
)
_FILLER = frozenset(
    [
        "a",
        "an",
        "the",
        "of",
        "for",
        "to",
        "in",
        "on",
        "at",
        "by",
        "with",
        "about",
        "and",
        "or",
        "is",
        "are",
        "was",
        "be",
        "do",
        "does",
        "can",
        "i",
        "we",
        "my",
        "our",
        "me",
        "how",
        "what",
        "when",
        "please",
    ]
)
_NEGATIONS = frozenset({"no", "not", "non", "never", "without", "except", "cannot"})
_DATE_WORD = re.compile(
    r"(mon|tues|wednes|thurs|fri|satur|sun|to|yester)day|tomorrow|(jan|febr)uary|march|april|may"
    r"|june|july|august|(septem|octo|novem|decem)ber"
)
_CLOSE_WITH_WORDS_ADDED = 0.6
_CLOSE_WITH_WORDS_CHANGED = 0.75


def closeness(a: str, b: str) -> float:
    """The share of their words that two texts have in common; 0 if they are not close.

    A changed word ("standard" for "express") shifts the meaning more than an added one. A number,
    date, identifier or negation may not differ at all.
    """
    ours, theirs = _words(a), _words(b)
    if ours == theirs:
        return 1.0
    if any(map(_is_decisive, ours ^ theirs)):
        return 0.0
    share = len(ours & theirs) / len(ours | theirs)
    only_added = ours < theirs or theirs < ours
    least = _CLOSE_WITH_WORDS_ADDED if only_added else _CLOSE_WITH_WORDS_CHANGED
    return share if share >= least else 0.0


def _words(text: str) -> set[str]:
    text = normalize("NFKC", text)
    # Where nothing parts the words, each pair of neighbouring characters stands for one.
    words = set(_SPACELESS_DECISIVE.findall(text))
    for run in _SPACELESS.findall(_SPACELESS_FILLER.sub(" ", text)):
        words |= {a + b for a, b in pairwise(run)} or {run}
    for word in _WORD.findall(_SPACELESS.sub(" ", text).replace("’", "'")):
        if word.isupper() and len(word) > 2 and not text.isupper():  # A code, such as ZFAOYY.
            words.add(word)
        elif (word := word.lower()) not in _FILLER:
            words.add(word.removesuffix("s") if word.isalpha() and len(word) > 3 else word)
    return words


def _is_decisive(word: str) -> bool:
    if _SPACELESS_DECISIVE.fullmatch(word):
        return True
    is_code = word.isupper() or "@" in word or any(character.isdigit() for character in word)
    return is_code or word in _NEGATIONS or word.endswith("n't") or bool(_DATE_WORD.fullmatch(word))
