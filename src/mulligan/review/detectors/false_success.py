"""The agent says that it did something, and no write succeeded."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from mulligan.core.conversation import CallStep, Conversation
from mulligan.core.findings import FailureMode, Mark
from mulligan.core.jsontext import as_text
from mulligan.core.language.actions import sentences
from mulligan.core.tools import Tool
from mulligan.core.wording import shorten
from mulligan.review.detectors.reading import reading

_MODE = FailureMode(
    name="Success claimed without a write",
    category="Made-up information",
    definition="The agent tells the person that something was done, and no write had succeeded.",
)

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


@dataclass(frozen=True)
class FalseSuccess:
    """Marks the first such claim. Its evidence is the write that failed, if one was tried."""

    name: str = "false-success"
    mode: FailureMode = _MODE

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
