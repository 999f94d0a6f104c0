"""Putting what was read into the store, each conversation exactly once."""

import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from hashlib import blake2b

from pydantic import TypeAdapter

from mulligan.core.conversation import Conversation
from mulligan.core.errors import describe
from mulligan.core.tools import ToolDefinition
from mulligan.ingest.assembly import assemble
from mulligan.ingest.merging import merged, thread_of
from mulligan.ingest.reader import Item
from mulligan.ingest.records import Notice, Rejected
from mulligan.ingest.redaction import Redactor
from mulligan.ingest.report import ImportReport, lacks_of
from mulligan.ingest.spans import Span
from mulligan.settings import Settings
from mulligan.store import Store
from mulligan.store.writer import Piece, Writer

_SPAN = TypeAdapter(Span)
_BATCH_ITEMS = 500
_BATCH_SECONDS = 0.5


class Importer:
    """Each batch is one transaction, so a kill loses nothing that a rerun does not make good."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        *,
        redact: bool = False,
        tools: Sequence[ToolDefinition] = (),
    ) -> None:
        self.report = ImportReport()
        self._store = store
        self._tools = list(tools)
        self._redactor = None
        if redact or settings.redact.enabled:
            key = store.bookmarks.setdefault("redaction key", secrets.token_hex(32))
            self._redactor = Redactor(bytes.fromhex(key), settings.redact.patterns)

    def add(self, items: Iterable[Item]) -> None:
        """Store conversations and spans. Spans become conversations in `assemble`."""
        for batch in _batches(self._readable(items)):
            pieces = [self._piece(item) for item in batch if isinstance(item, Span)]
            with self._store.writer() as writer:
                self.report.met.update(
                    writer.add_pieces(list(filter(None, pieces)), bool(self._tools))
                )
                for item in batch:
                    if isinstance(item, Conversation):
                        self._add_conversation(writer, item)

    def assemble(self) -> None:
        """Turn the traces that have new spans into conversations."""
        while traces := self._store.conversations.pending_traces():
            with self._store.writer() as writer:
                for trace in traces:
                    self._add_trace(writer, trace)

    def _readable(self, items: Iterable[Item]) -> Iterator[Conversation | Span]:
        for item in items:
            if isinstance(item, Rejected):
                self.report.reject(item)
            elif isinstance(item, Notice):
                self.report.warn(item.text)
            else:
                yield item

    def _piece(self, span: Span) -> Piece | None:
        try:
            fingerprint = _fingerprint(_SPAN.dump_json(replace(span, source=""), warnings=False))
            span = self._redactor.span(span) if self._redactor else span
            body = _SPAN.dump_json(span, exclude_defaults=True, warnings=False)
            _SPAN.validate_json(body)  # What is stored must be readable when it is assembled.
        except ValueError as error:
            self.report.reject(Rejected(span.source, f"span {span.id}", describe(error)))
            return None
        return Piece(span.trace, fingerprint, body)

    def _add_conversation(self, writer: Writer, new: Conversation) -> None:
        fingerprint = _fingerprint(new.model_dump_json(exclude={"source"}).encode())
        if id := writer.seen(fingerprint):
            self.report.repeats += id in self.report.new
            self.report.met.add(id)
            if self._tools and not new.tools and (stored := writer.get(id)):
                self._update(writer, stored, stored.model_copy(update={"tools": self._tools}))
            if self._redactor and id not in self.report.changed:
                self.report.warn("Conversations that were already stored are left as they are.")
            return
        new = self._redactor.conversation(new) if self._redactor else new
        writer.remember(fingerprint, self._place(writer, new, fingerprint.hex()[:12]))

    def _add_trace(self, writer: Writer, trace: str) -> None:
        new = assemble(map(_SPAN.validate_json, writer.pieces(trace)))
        earlier = writer.made_only_of(trace)
        mark = _fingerprint(trace.encode()).hex()[:12]
        writer.settle(trace, self._place(writer, new, mark, earlier) if new else None)

    def _place(
        self, writer: Writer, new: Conversation, mark: str, draft: Conversation | None = None
    ) -> str:
        """Store `new` in the conversation that it overlaps, or as its own, and give the id.

        `mark` is a hash that tells it from others. `draft` is what fewer of its spans once gave.
        """
        new = new if new.tools else new.model_copy(update={"tools": self._tools})
        thread = thread_of(new)
        for stored in writer.candidates(new.id or mark, thread, new.steps):
            if (
                stored != draft
                and (both := merged(stored, new))
                and writer.can_renumber(stored, both)
            ):
                self._update(writer, stored, both)
                if draft and writer.absorb(draft, both):
                    self.report.forget(draft.id)
                return stored.id
        if draft and writer.can_renumber(draft, new):
            return self._update(writer, draft, new.model_copy(update={"id": draft.id}), thread)
        id = new.id or mark
        if writer.get(id):
            id = f"{id}~{mark[:8]}"
            while writer.get(id):
                id += "~"
            self.report.warn(
                "Some records share an id but no history, so they are kept apart as ID~HASH."
            )
        new = new.model_copy(update={"id": id})
        writer.add(new, thread)
        self.report.new.add(id)
        self.report.changed[id] = lacks_of(new, writer.catalogue)
        return id

    def _update(
        self, writer: Writer, stored: Conversation, new: Conversation, thread: str | None = None
    ) -> str:
        self.report.met.add(stored.id)
        if new != stored:
            writer.update(stored, new, thread)
            self.report.changed[stored.id] = lacks_of(new, writer.catalogue)
        return stored.id


def _fingerprint(data: bytes) -> bytes:
    return blake2b(data, digest_size=16).digest()


def _batches(items: Iterable[Conversation | Span]) -> Iterator[list[Conversation | Span]]:
    """Batches are read outside the transaction, which leaves other writers their turn."""
    batch: list[Conversation | Span] = []
    deadline = time.monotonic() + _BATCH_SECONDS
    for item in items:
        batch.append(item)
        if len(batch) >= _BATCH_ITEMS or time.monotonic() > deadline:
            yield batch
            batch, deadline = [], time.monotonic() + _BATCH_SECONDS
    if batch:
        yield batch
