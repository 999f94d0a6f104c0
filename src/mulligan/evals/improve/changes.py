"""How one text of instructions differs from another."""

import re
from difflib import SequenceMatcher, unified_diff

from mulligan.core.scripts import RUN_ON

_WORD = re.compile(rf"[{RUN_ON}]|[^\s{RUN_ON}]+")
_SENTENCE = re.compile(r".*?(?:[.!?](?=\s)|[。！？\n]|\Z)\s*", re.DOTALL)


def tidy(text: str) -> str:
    """As it is tried, and written."""
    return text.replace("\r\n", "\n").rstrip() + "\n"


def words(text: str) -> list[str]:
    """Where spaces do not mark words off, each character counts as one."""
    return _WORD.findall(text)


def _edits(old: str, new: str) -> list[tuple[str, str]]:
    """Both texts in pieces of whole sentences. A piece that stays has the same words in both."""
    before, after = _SENTENCE.findall(old), _SENTENCE.findall(new)
    bare = [s.strip() for s in before], [s.strip() for s in after]
    matcher = SequenceMatcher(None, *bare, autojunk=False)
    pieces = []
    for kind, a, b, c, d in matcher.get_opcodes():
        if kind == "insert":
            pieces += [("", sentence) for sentence in after[c:d]]
        else:
            pieces.append(("".join(before[a:b]), "".join(after[c:d])))
    return pieces


def words_moved(old: str, new: str) -> tuple[int, int]:
    """How many words were removed, and how many added."""
    removed = added = 0
    for was, now in _edits(old, new):
        if (before := words(was)) != (after := words(now)):
            same = sum(
                run.size for run in SequenceMatcher(None, before, after).get_matching_blocks()
            )
            removed, added = removed + len(before) - same, added + len(after) - same
    return removed, added


def size(old: str, new: str) -> int:
    return sum(words_moved(old, new))


def with_one_edit_undone(old: str, new: str) -> list[str]:
    """The smallest change first. There are none where `new` is one edit."""
    pieces = _edits(old, new)
    edited = [at for at, (was, now) in enumerate(pieces) if words(was) != words(now)]
    texts = [
        tidy("".join(was if at == undone else now for at, (was, now) in enumerate(pieces)))
        for undone in edited
    ]
    return sorted(texts, key=lambda text: size(old, text)) if len(edited) > 1 else []


def diff(old: str, new: str, old_name: str, new_name: str) -> str:
    lines = (text.removesuffix("\n").split("\n") for text in (old, new))
    return "\n".join(unified_diff(next(lines), next(lines), old_name, new_name, lineterm=""))
