"""Deleting conversations and tasks, in one transaction, and then from the database's files."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, select, true

from mulligan.core.jsontext import dumps, leaves, load_own
from mulligan.core.task import Task
from mulligan.core.tools import ToolDefinition
from mulligan.store.bookmarks import FROZEN_LESSONS, LOCAL_ANNOTATOR, REVIEW_DRAW, RULE_DRAFTS
from mulligan.store.conversations.rows import BY_ID, from_row, unpack_tools
from mulligan.store.database import Queries
from mulligan.store.erasure.echoes import (
    STEP_FRAME,
    Loans,
    clear_corrections,
    clear_drafts,
    clear_mappings,
    clear_modes,
    clear_remarks,
    rewrite_lists,
)
from mulligan.store.erasure.memory import Memory, Sign, signs_of
from mulligan.store.erasure.own_words import OwnWords
from mulligan.store.packing import unpack
from mulligan.store.readings import tidy_readings
from mulligan.store.search.word_index import TABLE, WordIndex
from mulligan.store.tables import (
    bookmarks,
    conversations,
    corrections,
    findings,
    metadata,
    records,
    reviews,
    shared,
    spans,
    tools,
    traces,
)
from mulligan.store.tasks import remove_task, rewrite_tasks


@dataclass(frozen=True)
class Cleared:
    """What lost words or lookups along with the conversations."""

    modes: list[str]
    corrections: list[str]
    tasks: list[str]


class Eraser(Queries):
    def ids_among(self, ids: Iterable[str]) -> set[str]:
        """Those of deleted conversations. One that only shared its id with such is none."""
        with self._database.reading() as connection:
            known = set(Memory(connection).ids_among(ids))
            stored = select(conversations.c.id).where(conversations.c.id.in_(known))
            return known.difference(connection.scalars(stored))

    def was_deleted(self, task: Task) -> bool:
        """Whether it is a version of a deleted task."""
        with self._database.reading() as connection:
            return bool(Memory(connection).recall([("task", task.version()[0])]))

    def awaits_assembly(self, id: str) -> bool:
        """Whether there are spans of this id that are in no conversation yet."""
        with self._database.reading() as connection:
            return any(_loose_traces(connection, {id}))

    def erase(
        self, ids: Sequence[str], meanwhile: Callable[[Loans], None] = lambda _: None
    ) -> Cleared:
        """`meanwhile` clears what is outside the store. If it raises, nothing is deleted."""
        with self._database.writing() as connection:
            memory, doomed = Memory(connection), set(ids)
            for trace, id in list(_loose_traces(connection, doomed)):
                memory.remember(memory.key(("id", id)), [("id", trace)])
                connection.execute(traces.delete().where(traces.c.id == trace))
                doomed.add(trace)  # Its first spans may have made a conversation of that id.
            texts = [text for id in doomed for text in _texts(connection, id)]
            known = memory.ids_among(doomed)
            for id in doomed:
                whose = known.get(id) or memory.key(("id", id))
                memory.remember(whose, list(_signs(connection, id)))
            _remove(connection, doomed)
            words = OwnWords(connection, texts)
            loans = Loans(doomed, words, memory)
            cleared = Cleared(
                clear_modes(connection, words),
                clear_corrections(connection, words),
                rewrite_tasks(connection, loans.recalled),
            )
            clear_remarks(connection, words)
            clear_drafts(connection, words)
            clear_mappings(connection)
            meanwhile(loans)
        return cleared

    def erase_task(self, slug: str) -> None:
        """Its versions are remembered, so that an export knows them for no work of the file's."""
        with self._database.writing() as connection:
            memory, versions = Memory(connection), remove_task(connection, slug)
            memory.remember(memory.key(("task", slug)), [("task", each[0]) for each in versions])

    def purge(self) -> bool:
        """Leave nothing deleted in the database's files. False if a reader kept some there."""
        if self._database.is_rehearsing:
            return True
        with self._database.reading() as connection:
            return self._database.backend.purge(connection, [*metadata.tables, TABLE])


def _remove(connection: Connection, ids: Collection[str]) -> None:
    """With their findings, spans and indexed words, and what only they shared."""
    WordIndex(connection).erase(ids)
    theirs = conversations.c.id.in_(ids)
    declared = set(connection.scalars(select(conversations.c.tools).where(theirs)))
    connection.execute(conversations.delete().where(theirs))
    in_use = select(conversations.c.instructions).union(select(conversations.c.tools))
    unused = shared.c.hash.not_in(in_use)
    lost = connection.scalars(select(shared.c.body).where(unused, shared.c.hash.in_(declared)))
    _redefine(connection, {tool.name: tool for body in lost for tool in unpack_tools(body)})
    connection.execute(shared.delete().where(unused))
    tidy_readings(connection)
    connection.execute(bookmarks.delete().where(bookmarks.c.name == LOCAL_ANNOTATOR))
    _sift(connection, REVIEW_DRAW, lambda id: id not in ids)
    for prefix in (RULE_DRAFTS, FROZEN_LESSONS):
        _sift(connection, prefix, lambda each: each["conversation"] not in ids)


def _sift(connection: Connection, prefix: str, stays: Callable[[Any], bool]) -> None:
    rewrite_lists(connection, prefix, lambda items: list(filter(stays, items)))


def _redefine(connection: Connection, lost: dict[str, ToolDefinition]) -> None:
    """A definition may list one customer's accounts. The latest that is left takes its place."""
    if not lost:
        return
    newest_first = select(conversations.c.tools).order_by(conversations.c.number.desc())
    found: dict[str, ToolDefinition] = {}
    for key in dict.fromkeys(connection.scalars(newest_first)):
        body = connection.execute(select(shared.c.body).filter_by(hash=key)).scalar_one()
        found = {tool.name: tool for tool in unpack_tools(body)} | found
        if found.keys() >= lost.keys():
            break
    for name in lost:
        definition = dumps(found[name]) if name in found else None
        connection.execute(tools.update().where(tools.c.name == name), {"definition": definition})


def _loose_traces(connection: Connection, ids: Collection[str]) -> Iterator[tuple[str, str]]:
    """The traces of these ids that no conversation would take along, each with its id."""
    loose = traces.c.conversation.is_(None) | (traces.c.pending == true())
    query = select(spans.c.trace, spans.c.body).join(traces).where(loose)
    wanted = set(ids)
    for trace, body in connection.execute(query):
        yield from ((trace, id) for id in wanted & {trace, load_own(unpack(body)).get("session")})


def _signs(connection: Connection, id: str) -> Iterator[Sign]:
    yield "id", id
    if row := connection.execute(BY_ID, {"id": id}).first():
        known_by = select(conversations.c.thread, conversations.c.opening).filter_by(id=id)
        yield from signs_of(from_row(row), *connection.execute(known_by).one())
    for fingerprint in connection.scalars(select(records.c.fingerprint).filter_by(conversation=id)):
        yield "record", fingerprint.hex()
    for trace in connection.scalars(select(traces.c.id).filter_by(conversation=id)):
        yield "id", trace


def _texts(connection: Connection, id: str) -> Iterator[str]:
    """All that was said in a conversation, and of it."""
    held: list[object] = [id]
    if row := connection.execute(BY_ID, {"id": id}).first():
        for step in from_row(row).steps:
            held += [step.arguments, step.result] if step.kind == "call" else [step.text]
    said = select(findings.c.reason, findings.c.quote, findings.c.statements)
    for reason, quote, statements in connection.execute(said.filter_by(conversation=id)):
        held += [reason, reason.splitlines(), quote, [each["reason"] for each in statements]]
    remarks = select(findings.c.uncorrected, findings.c.dismissal).filter_by(conversation=id)
    held += map(list, connection.execute(remarks))
    for void in connection.scalars(select(reviews.c.void).filter_by(conversation=id)):
        held += [[each["reason"], each["quote"]] for each in void]
    corrected = select(corrections.c.steps, corrections.c.expected).filter_by(conversation=id)
    for steps, expected in connection.execute(corrected):
        held += [expected, [v for step in steps for k, v in step.items() if k not in STEP_FRAME]]
    return (str(leaf) for _, leaf in leaves(held) if leaf and leaf is not True)
