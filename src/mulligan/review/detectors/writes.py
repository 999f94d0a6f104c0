"""Writes that failed, came too early, or were carried out twice."""

from collections.abc import Mapping

from mulligan.core.conversation import Conversation
from mulligan.core.conversation.outline import value_in_words
from mulligan.core.findings import FailureMode, Mark
from mulligan.core.tools import Tool
from mulligan.core.wording import shorten
from mulligan.review.detectors.reading import (
    Undecided,
    Verdicts,
    if_they_write,
    reading,
    records,
    subject,
)


class FailedWrite:
    """Marks each write that failed. Its evidence is any earlier failure of the same call."""

    name = "failed-write"
    mode = FailureMode(
        name="Failed write",
        category="Tool use",
        definition="The agent tries to change something, and the tool answers with an error.",
        wrong="arguments",
    )

    def detect(self, conversation: Conversation, tools: Mapping[str, Tool]) -> Verdicts:
        failures: dict[tuple[str, bytes], int] = {}
        for number, call in reading(conversation, tools).errors:
            if tools[call.tool].kind == "write":
                first = failures.setdefault(call.signature, number)
                said = shorten(value_in_words(call.result), 120) if call.result else ""
                mark = Mark(
                    step=number,
                    reason=f"{call.tool} failed: {said or 'no reason was recorded'}",
                    evidence=[first] if first != number else [],
                )
                yield if_they_write(mark, [tools[call.tool]])


class BlockingWrite:
    """Marks the write that succeeded. Its evidence is the one that was refused."""

    name = "blocking-write"
    mode = FailureMode(
        name="Write that blocks the next",
        category="Tool use",
        definition="The agent changes a record, and a different change to that record is then "
        "refused and never made.",
    )

    def detect(self, conversation: Conversation, tools: Mapping[str, Tool]) -> Verdicts:
        read = reading(conversation, tools)
        if not read.errors:
            return
        last_success: dict[str, tuple[int, str]] = {}
        blocked: dict[str, Mark | Undecided] = {}
        for number, call in read.calls:
            if not (tools[call.tool].changes_records and (record := subject(call))):
                continue
            if not call.error:
                # The record can still be changed, so nothing had locked it.
                blocked.pop(record, None)
                last_success[record] = number, call.tool
            elif record in last_success and last_success[record][1] != call.tool:
                step, tool = last_success[record]
                reason = f"after {tool} changed {record}, {call.tool} was refused"
                mark = Mark(step=step, reason=reason, evidence=[number])
                blocked.setdefault(record, if_they_write(mark, [tools[tool], tools[call.tool]]))
        yield from blocked.values()


class RepeatedWrite:
    """Marks the second success of a write. Its evidence is the first."""

    name = "repeated-write"
    mode = FailureMode(
        name="Same write twice",
        category="Tool use",
        definition="The agent repeats a write that had already succeeded.",
        wrong="repetition",
    )

    def detect(self, conversation: Conversation, tools: Mapping[str, Tool]) -> Verdicts:
        calls = reading(conversation, tools).calls
        writes = [(number, call) for number, call in calls if tools[call.tool].changes_records]
        if len({call.tool for _, call in writes}) == len(writes):
            return
        done: dict[tuple[str, bytes], int] = {}
        latest: dict[str, tuple[str, bytes]] = {}
        for number, call in writes:
            succeeded = not (call.error or call.result_missing)
            # A write with no arguments is a switch, which may be thrown back.
            if not (succeeded and call.arguments):
                continue
            signature = call.signature
            if first := done.get(signature):
                reason = f"{call.in_words(60)} had already succeeded at step {first}"
                mark = Mark(step=number, reason=reason, evidence=[first])
                yield if_they_write(mark, [tools[call.tool]])
            else:
                # Another write to the same record may have undone the first.
                for record in records(call):
                    done.pop(latest.get(record, signature), None)
                    latest[record] = signature
                done[signature] = number
