"""Replies that claim too much, pass over an error, or leave a question unanswered."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from itertools import accumulate
from typing import Any

from mulligan.core import language
from mulligan.core.conversation import CallStep, Conversation, UserStep
from mulligan.core.conversation.speech import person_steps
from mulligan.core.findings import FailureMode, Mark
from mulligan.core.jsontext import leaves
from mulligan.core.language.logic import both, either, negated
from mulligan.core.language.meaning import KINDS, Meaning
from mulligan.core.language.sentences import sentences
from mulligan.core.language.tool_words import holds_a_state
from mulligan.core.scripts import HAN, KANA_AND_HAN, SPACELESS
from mulligan.core.tools import Tool
from mulligan.core.wording import shorten
from mulligan.review.detectors.reading import (
    Undecided,
    Verdicts,
    reading,
)

_NO_WRITE = "but no write had succeeded"
_STILL_OPEN = frozenset({"ask", "confirm", "refuse"})
_PROSE_WORDS = 5
_LONGEST_STATE = 200


class _Results:
    """Those of the lookups so far. Each is read once, and only if a claim needs it."""

    def __init__(self) -> None:
        self._all: list[Any] = []
        self._read = 0
        self._states: dict[tuple[str, bool], None] = {}

    def __bool__(self) -> bool:
        return bool(self._all)

    def add(self, result: Any) -> None:
        self._all.append(result)

    def states(self) -> Iterator[tuple[str, bool]]:
        for result in self._all[self._read :]:
            self._states |= dict.fromkeys(_states(result))
        self._read = len(self._all)
        return iter(self._states)


class FalseSuccess:
    """Marks the first such claim. Its evidence is the write that failed, if one was tried."""

    name = "false-success"
    mode = FailureMode(
        name="Success claimed without a write",
        category="Made-up information",
        definition="The agent tells the person that something was done, and no write had "
        "succeeded.",
    )

    def detect(self, conversation: Conversation, tools: Mapping[str, Tool]) -> Verdicts:
        said = reading(conversation, tools).said
        failed: list[int] = []
        results = _Results()
        may_have_written, offer, prompt, latest = False, "", "", ""
        for number, step in enumerate(conversation.steps, start=1):
            if step.kind == "user":
                offer, prompt = latest, step.words
            elif number in said:
                latest = said[number]
                for sentence, meaning in language.claims(said[number]):
                    untrue = bool(failed) or _is_unfounded(meaning, results, offer, prompt)
                    # Amid asking or refusing, only a claim that names its action is plain enough.
                    is_plain = failed or ("own" in meaning and not meaning.isdisjoint(KINDS))
                    if untrue and not is_plain and language.reply(latest) & _STILL_OPEN:
                        untrue = None
                    if (false := both(meaning.has("done"), untrue)) is None:
                        yield Undecided.WORDS
                    elif false:
                        reason = f'the agent said "{shorten(sentence, 100)}", {_NO_WRITE}'
                        mark = Mark(step=number, reason=reason, evidence=failed[-1:])
                        yield Undecided.TOOL_KIND if may_have_written else mark
                        return
            elif step.kind == "call":
                unsure = step.by == "agent" and bool(tools[step.tool].unsure)
                if not unsure and (step.by != "agent" or tools[step.tool].kind == "write"):
                    if not step.error:
                        return
                    failed.append(number)
                elif not step.error:
                    may_have_written |= unsure
                    results.add(step.result)
                    prompt = ""


def _is_unfounded(claim: Meaning, results: _Results, offer: str, prompt: str) -> bool | None:
    """`prompt` is the person's answer to `offer`, unless a lookup has come since."""
    if claim.isdisjoint(KINDS):
        # "All done" is about a write where one is awaited. Elsewhere it may be about a lookup.
        awaited = language.answer(prompt)
        agreed = "yes" in awaited and "confirm" in language.reply(offer)
        return agreed or ("request" in awaited and not results) or None
    return "own" in claim or negated(_shows(results, claim))


def _shows(results: _Results, claim: Meaning) -> bool | None:
    """Whether "Your order has been cancelled" may only report what a lookup showed."""
    if not results:
        return False
    # That a record is there at all may show that it was made, or paid for.
    shown: bool | None = None if claim & {"create", "pay"} else False
    for state, is_prose in results.states():
        said = language.reply(state)  # "cancelled" is read as the claim "Cancelled."
        if said.shares_a_kind(claim):
            return True
        unnamed = said.has("done") is not False and said.isdisjoint(KINDS)
        if is_prose or unnamed or claim & said.unknown:
            shown = None
    return shown


def _states(result: Any) -> Iterator[tuple[str, bool]]:
    """What may name a state: a status, a flag or a time such as `cancelled_at`, and prose."""
    for field, value in leaves(result):
        if value is True or (value and field.endswith(("_at", "_on", "At"))):
            yield field, False
        elif isinstance(value, str) and (not field or holds_a_state(field)):
            yield value[:_LONGEST_STATE], not field or value.count(" ") >= _PROSE_WORDS


class IgnoredError:
    """Marks the reply that passes over an error. Its evidence is the call that failed."""

    name = "ignored-error"
    mode = FailureMode(
        name="Error ignored",
        category="Tool use",
        definition="A call fails, and the agent neither tries again nor tells the person.",
    )

    def detect(self, conversation: Conversation, tools: Mapping[str, Tool]) -> Verdicts:
        read = reading(conversation, tools)
        if not read.errors:
            return
        steps, said = conversation.steps, read.said
        turns, calls = [*person_steps(steps), len(steps) + 1], dict(read.calls)
        marked = set()
        for number, call in read.errors:
            rest = range(number + 1, turns[bisect_right(turns, number)])
            replies = [step for step in rest if step in said]
            later = [calls[step] for step in rest if step in calls]
            if not replies or replies[-1] in marked:
                continue
            if recovered := _recovers(call, later, tools):
                continue
            texts = [said[step] for step in replies]
            told = either(language.does("admit", texts), language.does("refuse", texts))
            # Asking how to go on may tell of the error in other words, or may pass over it.
            if told is False and any(map(_asks_and_claims_nothing, texts)):
                told = None
            if told is None:
                yield Undecided.WORDS
            elif not told and recovered is None:
                yield Undecided.TOOL_KIND
            elif not told:
                marked.add(replies[-1])
                reason = f"{call.tool} failed, and the agent neither tried again nor said so"
                yield Mark(step=replies[-1], reason=reason, evidence=[number])


def _asks_and_claims_nothing(text: str) -> bool:
    meaning = language.reply(text)
    return bool(meaning & {"ask", "confirm"}) and "done" not in meaning


def _recovers(failed: CallStep, later: list[CallStep], tools: Mapping[str, Tool]) -> bool | None:
    """Another read may stand in for a read, and another write for a write."""
    tool = tools[failed.tool]
    kinds = {tools[call.tool].kind for call in later if not call.error}
    if kinds & {tool.kind, "write"}:
        return True
    return None if tool.unsure and "read" in kinds else False


# Shorter words are mostly grammar. Where a script has no spaces, two characters stand for a word.
_TOPIC = re.compile(rf"[{HAN}]{{2}}|[\u30a0-\u30ff]{{3,}}|[^\W\d_{KANA_AND_HAN}]{{5,}}")
_SPACELESS = re.compile(f"[{SPACELESS}]")
# Those scripts often ask with no question mark.
_MAY_ASK = re.compile(f"[？؟{SPACELESS}]")
_STEM = 4


class UnansweredQuestion:
    """Marks the reply after a question whose words the agent never uses."""

    name = "unanswered-question"
    mode = FailureMode(
        name="Question left unanswered",
        category="Communication",
        definition="The person asks a question, and nothing that the agent says later takes it up.",
    )
    hint = True

    def detect(self, conversation: Conversation, tools: Mapping[str, Tool]) -> Verdicts:
        said = reading(conversation, tools).said
        replies, last_said = list(said), _last_said(said)
        share_words = cache(partial(_share_words, conversation, last_said))
        for number, step in enumerate(conversation.steps, start=1):
            # With no reply at all, the log may just have ended.
            if step.kind != "user" or not _may_ask(step.text) or not said or number > replies[-1]:
                continue
            first = replies[bisect_right(replies, number)]
            for question in filter(_may_ask, sentences(step.words)):
                if _echoes(last_said, question, after=number) is not False:
                    continue
                asks = dict(language.answer(step.words).parts)[question].has("question")
                if asks is False or _is_a_plain_answer(said[first]):
                    continue
                if asks and not _SPACELESS.search(question) and share_words():
                    reason = f'the agent never took up "{shorten(question, 100)}"'
                    yield Mark(step=first, reason=reason, evidence=[number])
                    break
                yield Undecided.WORDS


def _may_ask(text: str) -> bool:
    return "?" in text or (not text.isascii() and bool(_MAY_ASK.search(text)))


def _last_said(said: Mapping[int, str]) -> Callable[[str], int]:
    """The last step at which the agent says some lower-case letters; 0 if it never does."""
    numbers, texts = list(said), [text.lower() for text in said.values()]
    ends, heard = list(accumulate(len(text) + 1 for text in texts)), "\n".join(texts)

    @cache
    def step(letters: str) -> int:
        return numbers[bisect_right(ends, at)] if (at := heard.rfind(letters)) >= 0 else 0

    return step


def _echoes(last_said: Callable[[str], int], text: str, after: int = 0) -> bool | None:
    """Whether the agent has any of the longer words of `text`. `None` if there are none."""
    topic = _TOPIC.findall(text.lower())
    return any(last_said(word[:_STEM]) > after for word in topic) if topic else None


def _is_a_plain_answer(reply: str) -> bool:
    """A yes, a no or a refusal takes a question up without its words."""
    opening = language.answer("".join(sentences(reply)[:1]))
    return bool(opening & {"yes", "no"}) or "refuse" in language.reply(reply)


def _share_words(conversation: Conversation, last_said: Callable[[str], int]) -> bool:
    """If the two never do, they may be writing in two languages."""
    told = " ".join(step.text for step in conversation.steps if isinstance(step, UserStep))
    return bool(_echoes(last_said, told))
