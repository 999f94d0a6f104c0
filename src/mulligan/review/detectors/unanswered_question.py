"""The person asked something, and the agent did not take it up."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from mulligan.core.conversation import Conversation
from mulligan.core.findings import FailureMode, Mark
from mulligan.core.language.actions import sentences
from mulligan.core.tools import Tool
from mulligan.core.wording import shorten
from mulligan.review.detectors.reading import reading

_MODE = FailureMode(
    name="Question left unanswered",
    category="Communication",
    definition="The person asks a question, and nothing that the agent says later takes it up.",
)

_WANTS_A_FACT = re.compile(r"\b(what|when|where|which|why|who|how (much|many|long|do|can))\b.*\?")
_WORD = re.compile(r"[a-z]{4,}")
_COMMON_WORDS = """what when where which much many long could would should will please tell know
that this these those there they them their have does with from about also just your mine then need
exactly like some else next been were going mean"""
_COMMON = frozenset(_COMMON_WORDS.split())
_STEM = 4


@dataclass(frozen=True)
class UnansweredQuestion:
    """Marks the reply after a question whose words the agent never uses."""

    name: str = "unanswered-question"
    mode: FailureMode = _MODE
    hint: bool = True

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
