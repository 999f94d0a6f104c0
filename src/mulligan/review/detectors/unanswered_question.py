"""The person asked something, and the agent did not take it up."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from mulligan.core.actions import sentences
from mulligan.core.conversation import Conversation, UserStep
from mulligan.core.findings import FailureMode, Mark
from mulligan.core.speech import speech
from mulligan.core.tools import Tool
from mulligan.core.wording import shorten

_MODE = FailureMode(
    name="Question left unanswered",
    category="Communication",
    definition="The person asks a question, and nothing that the agent says later takes it up.",
)

_WANTS_A_FACT = re.compile(r"\b(what|when|where|which|why|who|how (much|many|long|do|can))\b.*\?")
_WORD = re.compile(r"[a-z]{4,}")
_COMMON = re.compile(
    "what|when|where|which|much|many|long|could|would|should|will|please|tell|know|that|this"
    "|these|those|there|they|them|their|have|does|with|from|about|also|just|your|mine|then"
    "|need|exactly|like|some|else|next|been|were|going|mean"
)
_STEM = 4


@dataclass(frozen=True)
class UnansweredQuestion:
    """Marks the reply after a question whose words the agent never uses."""

    name: str = "unanswered-question"
    mode: FailureMode = _MODE
    hint: bool = True

    def detect(self, conversation: Conversation, tools: Mapping[str, Tool]) -> Iterator[Mark]:
        said = speech(conversation.steps, tools)
        for number, step in enumerate(conversation.steps, start=1):
            if not isinstance(step, UserStep) or "?" not in step.text:
                continue
            # With no reply at all, the log may just have ended.
            replies = [later for later in said if later > number]
            heard = " ".join(said[later] for later in replies).lower()
            for question in sentences(step.words) if replies else ():
                if _is_passed_over(question.lower(), heard):
                    reason = f'the agent never took up "{shorten(question, 100)}"'
                    yield Mark(step=replies[0], reason=reason, evidence=[number])
                    break


def _is_passed_over(question: str, heard: str) -> bool:
    asked = _WANTS_A_FACT.search(question[:500])
    topic = {
        word for word in _WORD.findall(asked[0] if asked else "") if not _COMMON.fullmatch(word)
    }
    return len(topic) > 1 and not any(word[:_STEM] in heard for word in topic)
