"""A reason without its particulars, to compare and to name a group by."""

import re

from mulligan.core.tools.identifiers import text_identifiers

_LONGEST = 80
_STEP = re.compile(r"\b(?:at|in|on) (?:step|turn) #?\d+\b[,:]?", re.IGNORECASE)
_AGENT = re.compile(r"^(?:the )?(?:assistant agent|assistant|agent)\s+", re.IGNORECASE)
_NUMBERED = re.compile(r"(?<!\w)[$€£¥#]?\d[\d,.:/-]*(?<![,.])%?(?!\w)|https?://\S+|\S+@\S+")
_CLAUSE = re.compile(
    r"[.;!?](?:\s|$)|[,:] | \(| [-–—] "
    r"| (?:which|whereas|while|because|since|resulting|leading|and hence|so that|even) "
)
_DANGLING = re.compile(
    r"(?:\s+(?:a|an|the|of|to|for|in|on|at|by|as|and|or|but|with|from|that|is|was|it|its))+$"
)


def general(reason: str) -> str:
    """Without step numbers, identifiers, amounts, or "the agent" for a subject."""
    text = _STEP.sub(" ", reason)
    for identifier in sorted(text_identifiers(text), key=lambda each: (-len(each), each)):
        text = re.sub(rf"#?{re.escape(identifier)}", " ", text, flags=re.IGNORECASE)
    text = " ".join(_NUMBERED.sub(" ", text).split())
    text = re.sub(r"\s+(?=[,.;:])|\(\s*\)|''|\"\"", "", text)
    return _AGENT.sub("", text.strip(" ,:;"))


def name_from(reason: str) -> str:
    """The first clause that says enough, cut at a word."""
    text = general(reason)
    ends = (found.start() for found in _CLAUSE.finditer(text))
    text = text[: next((end for end in ends if len(text[:end].split()) >= 4), None)].rstrip(".")
    if cut := len(text) > _LONGEST:
        text = text[:_LONGEST].rsplit(" ", 1)[0]
    text = _DANGLING.sub("", text).rstrip(" ,") + "…" * cut
    return text[:1].upper() + text[1:] or "Gives no reason in words"
