"""Sorting a trace's model calls into strands: the agent's own, its sub-agents', a guardrail's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from mulligan.core.conversation import AgentStep, CallStep, Step
from mulligan.core.conversation.overlap import joined, step_key
from mulligan.ingest.messages.events import (
    Event,
    Requested,
    Returned,
    Said,
    instructions_of,
    steps_of,
)
from mulligan.ingest.traces.spans import Span


@dataclass(eq=False)
class Strand:
    """Model calls that carry one history forward."""

    spans: list[Span] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    _events: list[Event] = field(default_factory=list)
    """The latest call's whole history, for a next call that sends only what is new."""
    _lengths: list[int] = field(default_factory=list)

    @property
    def instructions(self) -> str:
        return next(filter(None, map(_instructions, self.spans)), "")

    def length_at(self, time: datetime | None) -> int:
        """Where a call that no model output asked for belongs, given when it started."""
        lengths = [
            length
            for span, length in zip(self.spans, self._lengths, strict=True)
            if not (time and span.started) or span.started <= time
        ]
        length = min(max(lengths, default=0), len(self.steps))
        # An agent's span starts before its calls, yet its closing words come after them.
        closes = length and self.spans[0].kind != "model"
        return length - bool(closes and isinstance(self.steps[length - 1], AgentStep))

    def take(self, span: Span, events: list[Event], steps: list[Step]) -> None:
        self.spans.append(span)
        self._events, self.steps = events, steps
        self._lengths.append(len(steps))

    def extend(self, span: Span) -> bool:
        """Take `span` if it repeats this strand's history."""
        history = steps_of(span.input)
        is_echo = any(isinstance(step, AgentStep | CallStep) for step in history)
        same_prompt = _instructions(span) == _instructions(self.spans[-1])
        if not (is_echo or same_prompt):
            return False  # Another prompt that is merely shown the same message.
        events = _exchange(span)
        if joined(self.steps, history, related=True) is None:
            reworded = joined(self.steps, history, related=True, all_echo=same_prompt)
            if reworded:
                self.take(span, events, reworded + steps_of(span.output))
            return bool(reworded)
        whole = steps_of(events)
        if (steps := joined(self.steps, whole, related=True)) is None:
            if self._has_results_beyond(history):
                return False
            steps = whole  # A retry: the earlier answer was thrown away unused.
        self.take(span, events, steps)
        return True

    def carry_on(self, span: Span) -> None:
        """Take a call that was sent only what is new."""
        events = [*self._events, *span.input, *span.output]
        whole = steps_of(events)
        self.take(span, events, joined(self.steps, whole, related=True) or whole)

    def _has_results_beyond(self, history: Sequence[Step]) -> bool:
        known = set(map(step_key, history))
        return any(
            isinstance(step, CallStep) and not step.result_missing and step_key(step) not in known
            for step in self.steps
        )

    def awaits(self, span: Span) -> bool:
        asked = {event.id for event in self._events if isinstance(event, Requested) and event.id}
        return any(isinstance(event, Returned) and event.id in asked for event in span.input)


def strands_of(model_calls: Sequence[Span]) -> list[Strand]:
    strands: list[Strand] = []
    for span in model_calls:
        recent = sorted(strands, key=lambda strand: model_calls.index(strand.spans[-1]))[::-1]
        if recent and (span.continues or not steps_of(span.input)):
            max(recent, key=lambda strand: _kinship(strand, span)).carry_on(span)
        elif not any(strand.extend(span) for strand in recent):
            events = _exchange(span)
            # The same prompt again, with no history: the next turn of an agent that keeps none.
            same = [s for s in recent if _kinship(s, span)[1:] == (True, True)]
            strands += [] if same else [Strand()]
            strand = same[0] if same else strands[-1]
            strand.take(span, events, strand.steps + steps_of(events))
    return strands


def main_strand(strands: Sequence[Strand], in_tool: Callable[[Span], bool]) -> Strand | None:
    """The strand that talks to the person: not run by another, and doing the most."""

    def rank(strand: Strand) -> tuple[bool, bool, bool, int]:
        nested = any(_runs_within(strand, other) for other in strands)
        uses_tools = any(isinstance(step, CallStep) for step in strand.steps)
        uses_tools |= any(span.tools for span in strand.spans)
        return not in_tool(strand.spans[0]), not nested, uses_tools, len(strand.spans)

    return max(reversed(strands), key=rank, default=None)


def _runs_within(inner: Strand, outer: Strand) -> bool:
    times = [
        span.started for span in (outer.spans[0], inner.spans[0], inner.spans[-1], outer.spans[-1])
    ]
    first, start, end, last = times
    if not (first and start and end and last):
        return False
    between = [span for span in outer.spans if span.started and start < span.started < end]
    return first < start and end < last and not between


def _kinship(strand: Strand, span: Span) -> tuple[bool, bool, bool]:
    last = strand.spans[-1]
    return (
        strand.awaits(span),
        _instructions(last) == _instructions(span),
        last.parent == span.parent,
    )


def _instructions(span: Span) -> str:
    return span.instructions or instructions_of(span.input)


def _exchange(span: Span) -> list[Event]:
    """Input, then output. An agent's span often repeats the first in the second."""
    sent = [
        event for event in span.input if not (isinstance(event, Said) and event.role == "system")
    ]
    repeats = bool(sent) and isinstance(sent[0], Said) and sent[0] in span.output[:2]
    return list(span.output) if repeats and span.kind != "model" else [*span.input, *span.output]
