"""Replies that claim too much, pass over an error, or leave a question unanswered."""

import re
from collections.abc import Iterable, Iterator, Mapping

from mulligan.core.conversation import CallStep, Conversation
from mulligan.core.conversation.speech import person_steps
from mulligan.core.findings import FailureMode, Mark
from mulligan.core.jsontext import as_text
from mulligan.core.language.actions import sentences
from mulligan.core.tools import Tool
from mulligan.core.wording import shorten
from mulligan.review.detectors.reading import reading

_DONE = (
    r"(cancell?ed|booked|updated|changed|modified|refunded|processed|submitted|exchanged|issued"
    r"|upgraded|downgraded|added|removed|deleted|created|sent|(re)?scheduled|initiated"
    r"|placed|reset|(de)?activated|enabled|disabled)\b"
)
_HAVE_DONE = re.compile(rf"ve( now| just| successfully| gone ahead and)* {_DONE}")
_CLAIM = re.compile(
    rf"\b(i|we)('| ha){_HAVE_DONE.pattern}"
    rf"|\b(has|have) (now been|been successfully|successfully been) {_DONE}"
    rf"|\b(has|have) been (?P<state>{_DONE})"
)
_UNREAL = re.compile(
    r"\b(if|once|when|after|until|unless|whether|no|not|none|nothing|neither|may|might|already)\b"
)


class FalseSuccess:
    """Marks the first such claim. Its evidence is the write that failed, if one was tried."""

    name = "false-success"
    mode = FailureMode(
        name="Success claimed without a write",
        category="Made-up information",
        definition="The agent tells the person that something was done, and no write had "
        "succeeded.",
    )

    def detect(self, conversation: Conversation, tools: Mapping[str, Tool]) -> Iterator[Mark]:
        said = reading(conversation, tools).said
        failed: list[int] = []
        earlier: list[CallStep] = []
        for number, step in enumerate(conversation.steps, start=1):
            if number in said:
                if claim := _claim(said[number], earlier):
                    reason = f'the agent said "{shorten(claim, 100)}", but no write had succeeded'
                    yield Mark(step=number, reason=reason, evidence=failed[-1:])
                    return
            elif step.kind == "call":
                earlier.append(step)
                if step.by != "agent" or tools[step.tool].kind == "write":
                    if not step.error:
                        return
                    failed.append(number)


def _claim(text: str, earlier: list[CallStep]) -> str:
    if "ve " not in text and " been " not in text:
        return ""
    plain = text.lower().replace("’", "'").replace("*", "")
    # A pattern that starts with plain letters is searched far faster than the whole claim.
    if not ((" been " in plain or _HAVE_DONE.search(plain)) and _CLAIM.search(plain)):
        return ""
    for sentence in sentences(text):
        lower = sentence.lower()
        found = _CLAIM.search(lower)
        if not found or "?" in lower or _UNREAL.search(lower[: found.start()]):
            continue
        # "Your order has been cancelled" may only report what a look-up showed.
        state = (found["state"] or "")[:6]
        if not (state and any(state in as_text(call.result).lower() for call in earlier)):
            return sentence
    return ""


_ADMITS = re.compile(
    r"n['’]t\b|\b(not|no|cannot|unable|error|fail\w*|issues?|problem|trouble|sorry|apolog\w+"
    r"|unfortunately|however|but|seems|appears|unavailable|insufficient|invalid|incorrect|already"
    r"|only|mistake|discrepancy|instead|declined|rejected|wrong|again|double-check|short)\b",
    re.IGNORECASE,
)


class IgnoredError:
    """Marks the reply that passes over an error. Its evidence is the call that failed."""

    name = "ignored-error"
    mode = FailureMode(
        name="Error ignored",
        category="Tool use",
        definition="A call fails, and the agent neither tries again nor tells the person.",
    )

    def detect(self, conversation: Conversation, tools: Mapping[str, Tool]) -> Iterator[Mark]:
        read = reading(conversation, tools)
        if not read.errors:
            return
        steps, said = conversation.steps, read.said
        turns = person_steps(steps)
        marked = set()
        for number, call in read.errors:
            end = next((turn for turn in turns if turn > number), len(steps) + 1)
            replies = [step for step in said if number < step < end]
            later = [each for step, each in read.calls if number < step < end]
            if not replies or replies[-1] in marked or _recovers(call, later, tools):
                continue
            if not any(_ADMITS.search(said[step]) for step in replies):
                marked.add(replies[-1])
                reason = f"{call.tool} failed, and the agent neither tried again nor said so"
                yield Mark(step=replies[-1], reason=reason, evidence=[number])


def _recovers(failed: CallStep, later: list[CallStep], tools: Mapping[str, Tool]) -> bool:
    """Another read may stand in for a read, and another write for a write."""
    kind = tools[failed.tool].kind
    return any(not call.error and tools[call.tool].kind in (kind, "write") for call in later)


_WANTS_A_FACT = re.compile(r"\b(what|when|where|which|why|who|how (much|many|long|do|can))\b.*\?")
_WORD = re.compile(r"[a-z]{4,}")
_COMMON_WORDS = """what when where which much many long could would should will please tell know
that this these those there they them their have does with from about also just your mine then need
exactly like some else next been were going mean"""
_COMMON = frozenset(_COMMON_WORDS.split())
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

    def detect(self, conversation: Conversation, tools: Mapping[str, Tool]) -> Iterator[Mark]:
        said = reading(conversation, tools).said
        for number, step in enumerate(conversation.steps, start=1):
            if step.kind != "user" or "?" not in step.text:
                continue
            # With no reply at all, the log may just have ended.
            replies = {later: text for later, text in said.items() if later > number}
            for question in sentences(step.words) if replies else ():
                if "?" in question and _is_passed_over(question.lower(), replies.values()):
                    reason = f'the agent never took up "{shorten(question, 100)}"'
                    yield Mark(step=next(iter(replies)), reason=reason, evidence=[number])
                    break


def _is_passed_over(question: str, replies: Iterable[str]) -> bool:
    asked = _WANTS_A_FACT.search(question[:500])
    if not asked or len(topic := set(_WORD.findall(asked[0])) - _COMMON) < 2:
        return False
    return not any(word[:_STEM] in heard for heard in map(str.lower, replies) for word in topic)
