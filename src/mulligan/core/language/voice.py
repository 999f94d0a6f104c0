"""A note about a person, as that person would say it. Only English is turned."""

import re

_OWN_VOICE = re.compile(r"\b(I|[Mm]y|me|[Ww]e|[Oo]ur)\b")
_ADDRESSED = re.compile(r"\s*Your?\b")
_NAMED = re.compile(r"\s*The (?:customer|user|person|caller)\b")
_POINTED_AT = {
    re.compile(r"\s*(?:She|Her)\b"): re.compile(r"\b(?:she|her)\b", re.IGNORECASE),
    re.compile(r"\s*(?:He|His)\b"): re.compile(r"\b(?:he|his)\b", re.IGNORECASE),
}
_ADVERB = r"(?:(?:also|only|just|never|still|now|already|always|no longer|\w+ly) )?"
_CLAUSE = r"(?:^|[.,;:!?] |\b(?:and|but|or|so|that|if|because|as|when|what|which|since|until) )"
_VERB = r"(?:are|were|have|had|do|did|will|would|can|could|want|need|\w+ed|bought|paid)(?:n't)?\b"
_END = r"(?:$|[.,;:!?]| (?:a|an|the|to|that|about|for|and|in|on|at|by)\b)"
_IRREGULAR = {"is": "am", "are": "am", "were": "was", "was": "was", "has": "have"}
_NEGATED = {"isn't": "am not", "aren't": "am not", "weren't": "wasn't", "hasn't": "haven't"}
_FIRST_PERSON = _IRREGULAR | _NEGATED | {"doesn't": "don't"}

_FROM_SECOND = (
    (r"\byourself\b", "myself"),
    (r"\byours\b", "mine"),
    (r"\byour\b", "my"),
    (r"\byou're\b", "I'm"),
    (rf"({_CLAUSE})you\b", r"\1I"),
    (rf"\byou(?='| {_ADVERB}{_VERB})", "I"),
    (r"\byou\b", "me"),
)
_FROM_THIRD = (
    (r"\bthe (?:customer|user|person|caller)'s\b", "my"),
    (r"\b(?:s?he)'s\b", "I'm"),
    (r"^the (?:customer|user|person|caller)\b|\bs?he\b", "I"),
    (r"\b(?:her|him)self\b", "myself"),
    (rf"\bhim\b|\bher(?={_END})", "me"),
    (r"\b(?:her|his)\b", "my"),
)


def in_own_voice(note: str, brief: str = "") -> str:
    """Turns "Your name is Mia" into "My name is Mia". What is in their voice already stays.

    "She" may be somebody else, so it is the person only where their `brief` calls them so.
    """
    if _OWN_VOICE.search(note):
        return note
    about = _NAMED.match(note) or any(
        opening.match(note) and pronoun.search(brief) for opening, pronoun in _POINTED_AT.items()
    )
    if not (about or _ADDRESSED.match(note)):
        return note
    said = note.strip().replace("\u2019", "'")
    for pattern, replacement in _FROM_THIRD if about else _FROM_SECOND:
        said = re.sub(pattern, replacement, said, flags=re.IGNORECASE)
    said = re.sub(rf"\b(I {_ADVERB})([a-z']+)", lambda m: m[1] + _agreeing(m[2], bool(about)), said)
    return re.sub(r"(^|[.!?] )(my|mine)\b", lambda m: m[1] + m[2].capitalize(), said)


def _agreeing(verb: str, was_third_person: bool) -> str:
    if verb in _FIRST_PERSON or not was_third_person:
        return _FIRST_PERSON.get(verb, verb)
    return re.sub(r"(?<=ss|sh|ch)es$|(?<=[xo])es$|(?<!s)s$", "", re.sub(r"(?<=..)ies$", "y", verb))
