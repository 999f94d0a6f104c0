"""Adding and extending conversations, inside one transaction."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, bindparam, func, select

from mulligan.core.conversation import CallStep, Conversation, Step, agent_calls
from mulligan.core.overlap import paths, renumbering
from mulligan.store.conversation_rows import BY_ID, WHOLE, from_row, own_columns, shared_key
from mulligan.store.packing import compress, pack, unpack
from mulligan.store.tables import conversations, findings, records, shared, spans, traces
from mulligan.store.tools import load_catalogue
from mulligan.store.word_index import WordIndex
from mulligan.store.words import stored_words

_MOST_CANDIDATES = 20
_path, _newest = conversations.c.path, conversations.c.number.desc()
_NUMBERS = select(conversations.c.number).order_by(_path.desc(), _newest).limit(_MOST_CANDIDATES)
_SHORTER = _NUMBERS.where(_path.in_(bindparam("paths", expanding=True)))
_LONGER = _NUMBERS.where(_path > bindparam("start"), _path < bindparam("end"))
_OF_THREAD = (
    select(conversations.c.number)
    .where(conversations.c.thread == bindparam("thread"))
    .order_by(_newest)
    .limit(3)
)
_BY_NUMBER = WHOLE.where(conversations.c.number == bindparam("number"))
_SEEN = select(records.c.conversation).where(records.c.fingerprint == bindparam("fingerprint"))


@dataclass(frozen=True)
class Piece:
    """A span, or a part of one, as JSON."""

    trace: str
    fingerprint: bytes
    body: bytes


class Writer:
    """It keeps the tool catalogue, the index of words and the findings' step numbers true."""

    def __init__(self, connection: Connection, words: WordIndex) -> None:
        self._words = words
        self._execute = connection.execute
        self._shared: set[str] = set()
        self.catalogue = load_catalogue(connection)

    def get(self, id: str) -> Conversation | None:
        row = self._execute(BY_ID, {"id": id}).first()
        return from_row(row) if row else None

    def seen(self, fingerprint: bytes) -> str | None:
        """The conversation that a record went into, if it was imported before."""
        return self._execute(_SEEN, {"fingerprint": fingerprint}).scalar()

    def remember(self, fingerprint: bytes, id: str) -> None:
        self._execute(records.insert(), {"fingerprint": fingerprint, "conversation": id})

    def candidates(self, id: str, thread: str, steps: Sequence[Step]) -> Iterator[Conversation]:
        """Stored conversations that these steps may overlap, the likeliest first."""
        keys = paths(thread, steps)
        numbers = [
            *self._execute(_SHORTER, {"paths": keys}).scalars(),
            *self._execute(_LONGER, {"start": keys[-1], "end": keys[-1] + b"\xff" * 9}).scalars(),
            *(self._execute(_OF_THREAD, {"thread": thread}).scalars() if thread == id else ()),
        ]
        for number in dict.fromkeys(numbers):
            yield from_row(self._execute(_BY_NUMBER, {"number": number}).one())
        yield from filter(None, [self.get(id)])

    def add(self, conversation: Conversation, thread: str) -> None:
        row = self._row(conversation, thread)
        self._execute(conversations.insert(), row)
        self._words.add(conversation.id, stored_words(row["body"]))
        for _, call in agent_calls(conversation.steps):
            self.catalogue.observe(call)

    def update(self, old: Conversation, new: Conversation, thread: str | None = None) -> None:
        same = conversations.c.id == old.id
        if thread is None:
            thread = self._execute(select(conversations.c.thread).where(same)).scalar_one()
        self._words.remove(old.id)
        row = self._row(new, thread)
        self._execute(conversations.update().where(same), row)
        self._words.add(new.id, stored_words(row["body"]))
        numbers = renumbering(old.steps, new.steps)
        if any(numbers.get(number) != number for number in range(1, len(old.steps) + 1)):
            self._move_findings(old.id, new.id, numbers)
        counted = set(numbers.values())
        for number, step in enumerate(new.steps, start=1):
            if isinstance(step, CallStep) and step.by == "agent" and number not in counted:
                self.catalogue.observe(step)

    def can_renumber(self, old: Conversation, new: Conversation) -> bool:
        """Whether every step of `old` that has a finding is still there in `new`."""
        marked = select(findings.c.step).where(findings.c.conversation == old.id)
        steps = set(self._execute(marked).scalars())
        return not steps or steps <= renumbering(old.steps, new.steps).keys()

    def absorb(self, part: Conversation, whole: Conversation) -> bool:
        """Remove a conversation that proved to be part of another, unless a finding would go."""
        if not self.can_renumber(part, whole):
            return False
        self._move_findings(part.id, whole.id, renumbering(part.steps, whole.steps))
        for table in (traces, records):
            self._execute(
                table.update().where(table.c.conversation == part.id), {"conversation": whole.id}
            )
        self._words.remove(part.id)
        self._execute(conversations.delete().where(conversations.c.id == part.id))
        return True

    def add_pieces(self, pieces: Sequence[Piece], reassemble: bool) -> list[str]:
        """Keep the new pieces, and give the conversations that their traces already belong to."""
        if not pieces:
            return []
        unique = {piece.fingerprint: piece for piece in pieces}
        stored = select(spans.c.fingerprint).where(spans.c.fingerprint.in_(unique))
        known = set(self._execute(stored).scalars())
        new = [piece for fingerprint, piece in unique.items() if fingerprint not in known]
        of_traces = select(traces.c.id, traces.c.conversation)
        rows = self._execute(of_traces.where(traces.c.id.in_({piece.trace for piece in pieces})))
        homes = {row.id: row.conversation for row in rows}
        if first := dict.fromkeys(piece.trace for piece in new if piece.trace not in homes):
            self._execute(traces.insert(), [{"id": id, "pending": True} for id in first])
        if new:
            self._execute(
                spans.insert(),
                [
                    {"trace": p.trace, "fingerprint": p.fingerprint, "body": compress(p.body)}
                    for p in new
                ],
            )
        changed = {piece.trace for piece in (pieces if reassemble else new)}
        self._execute(traces.update().where(traces.c.id.in_(changed)), {"pending": True})
        return list(filter(None, homes.values()))

    def pieces(self, trace: str) -> list[bytes]:
        query = select(spans.c.body).where(spans.c.trace == trace).order_by(spans.c.number)
        return [unpack(body) for body in self._execute(query).scalars()]

    def made_only_of(self, trace: str) -> Conversation | None:
        """The conversation that came from this trace and from nothing else."""
        id = self._execute(select(traces.c.conversation).where(traces.c.id == trace)).scalar()
        if id is None:
            return None
        sources = sum(
            self._execute(select(func.count()).where(table.c.conversation == id)).scalar_one()
            for table in (traces, records)
        )
        return self.get(id) if sources == 1 else None

    def settle(self, trace: str, conversation: str | None) -> None:
        values = {"pending": False} | ({"conversation": conversation} if conversation else {})
        self._execute(traces.update().where(traces.c.id == trace), values)

    def _move_findings(self, old: str, new: str, numbers: dict[int, int]) -> None:
        theirs = findings.c.conversation == old
        rows = self._execute(findings.select().where(theirs)).mappings().all()
        self._execute(findings.delete().where(theirs))
        kept = select(findings.c.step, findings.c.mode, findings.c.by)
        taken = set(map(tuple, self._execute(kept.where(findings.c.conversation == new))))
        for row in rows:
            step = numbers[row["step"]]
            evidence = [numbers[number] for number in row["evidence"] if number in numbers]
            if (step, row["mode"], row["by"]) not in taken:
                moved = {"conversation": new, "step": step, "evidence": evidence}
                self._execute(findings.insert(), {**row, **moved})

    def _row(self, conversation: Conversation, thread: str) -> dict[str, Any]:
        self.catalogue.definitions |= {tool.name: tool for tool in conversation.tools}
        return own_columns(conversation) | {
            "thread": thread,
            "path": paths(thread, conversation.steps)[-1],
            "instructions": self._share(conversation.instructions),
            "tools": self._share(conversation.tools),
        }

    def _share(self, value: Any) -> str:
        key = shared_key(value)
        if key not in self._shared:
            if not self._execute(select(shared.c.hash).where(shared.c.hash == key)).first():
                self._execute(shared.insert(), {"hash": key, "body": pack(value)})
            self._shared.add(key)
        return key
