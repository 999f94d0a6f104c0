"""Taking a pool's rules out of a task's instructions, so that alone is really alone."""

import re
from collections.abc import Sequence

from mulligan.diagnose.rules.pool import Rule

_STARTS = r"(?:^[^\w\n]*(?:\d+[.)][^\w\n]*)?|(?<=[.!?:>])[^\w\n]+?)"
_ENDS = r"(?:[^\w\n<]*$\n?|[^\w\s]*[.!?](?=\s|<))"
_FEWEST_WORDS_TO_COMPARE = 5
_NEARLY_ALL = 0.75


def without_rules(instructions: str, pool: Sequence[Rule]) -> str:
    """Rules go where they stand as whole lines or sentences, however wrapped or marked up."""
    left, present = instructions, " ".join(_words(instructions))
    for rule in sorted(pool, key=lambda rule: -len(rule.text)):
        if (words := _words(rule.text)) and " ".join(words) in present:
            labels = "".join(f"(?:{_spaced(name)}\\W+)?" for name in (rule.id, rule.topic) if name)
            pattern = _STARTS + labels + _spaced(rule.text) + _ENDS
            left = re.sub(pattern, "", left, flags=re.IGNORECASE | re.MULTILINE)
    if left == instructions:
        return instructions
    for topic in dict.fromkeys(rule.topic for rule in reversed(pool) if rule.topic):
        emptied = rf"^\**{re.escape(topic)}[*: ]*\s*(?=^#|^</|\Z)"
        left = re.sub(emptied, "", left, flags=re.MULTILINE)
    for level in range(6, 1, -1):
        emptied = rf"^#{{{level}}} .*\s*(?=^#{{1,{level}}} |^</|\Z)"
        left = re.sub(emptied, "", left, flags=re.MULTILINE)
    return re.sub(r"\n\s*\n", "\n\n", left).strip()


def reworded(instructions: str, pool: Sequence[Rule]) -> list[str]:
    """The ids of the rules whose words some sentence still has, nearly all."""
    parts = re.split(r"\n\s*\n|\n(?=\W)|(?<=[.!?])\s", instructions)
    sentences = [set(_words(part)) for part in parts]
    return [
        rule.id
        for rule in pool
        if len(words := set(_words(rule.text))) >= _FEWEST_WORDS_TO_COMPARE
        and any(len(words & sentence) >= _NEARLY_ALL * len(words) for sentence in sentences)
    ]


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _spaced(text: str) -> str:
    return r"\W+".join(re.findall(r"\w+", text))
