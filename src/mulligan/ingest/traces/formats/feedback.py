"""Scores and feedback → an outcome."""

import re

from mulligan.core.conversation import Outcome

_THUMBS = re.compile(r"((end )?user |customer )?(feedback|thumbs?( up)?|thumbs? up down)( score)?")
_THUMBS_DOWN = re.compile(r"(user )?thumbs? down")
_SUCCESS = re.compile(r"(is |task |goal )?(success(ful)?|succeeded|pass(ed)?|resolved|solved)")
_GOOD = ("up", "thumbs up", "positive", "good", "like", "liked", "yes", "true", "👍", 1)
_BAD = ("down", "thumbs down", "negative", "bad", "dislike", "disliked", "no", "false", "👎", 0, -1)


def outcome_of(name: str, value: float | str, *, yes_or_no: bool = False) -> Outcome:
    """One score. `yes_or_no` says that it is a boolean about the whole trace."""
    words = _words(name)
    answer = _words(value) if isinstance(value, str) else value
    reward = None
    if _THUMBS.fullmatch(words) or (yes_or_no and _SUCCESS.fullmatch(words)):
        reward = 1.0 if answer in _GOOD else 0.0 if answer in _BAD else None
    elif _THUMBS_DOWN.fullmatch(words) and answer in (1, "true", "yes"):
        reward = 0.0
    return Outcome(reward=reward, scores={name: value})


def _words(text: str) -> str:
    return re.sub(r"[-_/.\s]+|(?<=[a-z])(?=[A-Z])", " ", text).strip().lower()
