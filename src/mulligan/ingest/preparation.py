"""All of importing that needs no store, and so can be done by workers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from hashlib import blake2b
from typing import NamedTuple

from pydantic import TypeAdapter

from mulligan.core.conversation import Conversation, GoldCall
from mulligan.core.errors import describe
from mulligan.core.jsontext import dumps
from mulligan.core.patterns import SlowPattern
from mulligan.core.tools import ToolDefinition
from mulligan.ingest.accounting.verdict import checked, excused
from mulligan.ingest.detection import LONGEST_ID, Unread, all_read
from mulligan.ingest.failures import may_hide_a_failure, with_failures
from mulligan.ingest.matches import thread_of
from mulligan.ingest.reader import Item, Stray
from mulligan.ingest.report import Lacks, lacks_of
from mulligan.ingest.traces.environments import why_left_out
from mulligan.ingest.traces.spans import Span
from mulligan.privacy.redaction import Redactor
from mulligan.records.record import Notice, Rejected
from mulligan.store.conversations.rows import Packed, json_of, packed
from mulligan.store.conversations.writer import PackedPiece

SPAN = TypeAdapter(Span)
# Stores hold fingerprints, and ids are cut from them. A field that readers learn to fill goes here.
_NOT_FINGERPRINTED = {"source", "gold_calls", "benchmark", "misread"}
_UNFIT = (SlowPattern, ValueError, OverflowError)
_NOT_OF_SPANS = {"sighted", "operation"}


@dataclass(frozen=True)
class Arrival:
    """A record's conversation, packed as it is stored if it overlaps no other."""

    fingerprint: bytes
    packed: Packed
    lacks: Lacks
    has_own_tools: bool
    gold_calls: list[GoldCall] | None
    has_worded_failures: bool
    may_hide_a_failure: bool
    logged_id: str
    """Before any redaction."""

    def conversation(self) -> Conversation:
        """With the id "" again, if the log gave it none."""
        whole = self.packed.unpacked()
        return whole if whole.id == self.packed.thread else whole.model_copy(update={"id": ""})


class _Draft(NamedTuple):
    """A conversation as it was read, with its failures marked, and as it is to be stored."""

    fingerprint: bytes
    read: Conversation
    marked: Conversation
    new: Conversation
    steps: bytes | None
    """The JSON that was fingerprinted, if the steps have not changed since."""


Prepared = Arrival | PackedPiece | Rejected | Notice | Stray


@dataclass(frozen=True)
class Preparer:
    redactor: Redactor | None
    tools: list[ToolDefinition]
    """For conversations that have none."""
    any_span_ids: bool
    """Whether the store takes a trace's or session's id of any length."""
    environments: tuple[str, ...] = ()
    ignored_signs: tuple[str, ...] = ()

    def __call__(self, batch: Sequence[Item | Unread]) -> list[Prepared]:
        # Stage by stage, and not item by item, so that the code stays in the processor's cache.
        items = list(all_read(batch))
        begun = [self._begun(item) for item in items]
        return [_arrival(each) if isinstance(each, _Draft) else each for each in begun]

    def with_tools(self, new: Conversation) -> Conversation:
        return new if new.tools or not self.tools else new.model_copy(update={"tools": self.tools})

    def _begun(self, item: Item) -> Prepared | _Draft:
        if isinstance(item, Rejected | Notice):
            return item
        if isinstance(item, Stray):
            return self.redactor.value(item) if self.redactor else item
        try:
            return self._piece(item) if isinstance(item, Span) else self._draft(item)
        except _UNFIT as error:
            return _rejected(item, error)

    def _piece(self, span: Span) -> PackedPiece | Rejected | Notice:
        if notice := why_left_out(span.environment, self.environments):
            return notice
        if not self.any_span_ids and max(len(span.trace), len(span.session or "")) > LONGEST_ID:
            reason = f"its trace's or session's id is longer than {LONGEST_ID} characters"
            return Rejected(span.source, f"span {span.id}", reason)
        bare = replace(span, source="", started=_in_utc(span.started))
        fingerprint = fingerprint_of(SPAN.dump_json(bare, exclude=_NOT_OF_SPANS, warnings=False))
        logged = tuple(filter(None, [span.trace, span.session]))
        span = self.redactor.value(span) if self.redactor else span
        body = SPAN.dump_json(span, exclude_defaults=True, warnings=False)
        SPAN.validate_json(body)  # What is stored must be readable when it is assembled.
        return PackedPiece(span.trace, fingerprint, body, logged)

    def _draft(self, read: Conversation) -> _Draft:
        bare, steps = read, dumps(read.steps).encode()
        if read.started and read.started.utcoffset():
            bare = read.model_copy(update={"started": _in_utc(read.started)})
        fingerprint = fingerprint_of(json_of(bare, steps, without=_NOT_FINGERPRINTED))
        # Only now, so that neither fingerprints nor ids change when the reader learns more.
        read = excused(checked(read), self.ignored_signs)
        marked = with_failures(read)
        new = self.with_tools(self.redactor.conversation(marked) if self.redactor else marked)
        return _Draft(fingerprint, read, marked, new, steps if new.steps is read.steps else None)


def _arrival(draft: _Draft) -> Arrival | Rejected:
    fingerprint, read, marked, new, steps = draft
    named = new if new.id else new.model_copy(update={"id": mark_of(fingerprint)})
    try:
        row = packed(named, thread_of(new), steps)
    except _UNFIT as error:
        return _rejected(read, error)
    return Arrival(
        fingerprint,
        row,
        lacks_of(new),
        bool(read.tools),
        new.gold_calls,
        marked is not read,
        may_hide_a_failure(marked),
        read.id,
    )


def _rejected(item: Conversation | Span, error: Exception) -> Rejected:
    if isinstance(error, SlowPattern):  # Not by its id, which may hold what was to be replaced.
        return Rejected(item.source, "a record", f"it cannot be redacted: {error.problem}")
    noun = "span" if isinstance(item, Span) else "conversation"
    return Rejected(item.source, f"{noun} {item.id}".strip(), describe(error))


def _in_utc(moment: datetime | None) -> datetime | None:
    """Fingerprints have always been taken of the time in UTC."""
    return moment and moment.astimezone(UTC)


def fingerprint_of(data: bytes) -> bytes:
    return blake2b(data, digest_size=16).digest()


def mark_of(fingerprint: bytes) -> str:
    """What tells a conversation from others when its id does not."""
    return fingerprint.hex()[:12]
