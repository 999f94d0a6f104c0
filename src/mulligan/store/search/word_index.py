"""Which conversations hold which words, as each database keeps that."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice

import sqlalchemy as sa

from mulligan.core.errors import MulliganError
from mulligan.store.search.words import each_once, spellings, stored_words, whole_and_start
from mulligan.store.tables import conversations

TABLE = "conversation_words"

# A tsvector holds 1 MB of words, and a character takes up to four bytes.
_VECTOR_CHARACTERS = 200_000


def word_table(connection: sa.Connection) -> "_Fts5 | _Vectors":
    return _Fts5(connection) if connection.dialect.name == "sqlite" else _Vectors(connection)


class _Fts5:
    """It keeps neither the text nor the words' places, only each word's conversations."""

    def __init__(self, connection: sa.Connection) -> None:
        self._execute = connection.exec_driver_sql

    def create(self) -> None:
        self._execute(
            f"CREATE VIRTUAL TABLE {TABLE} "
            "USING fts5(words, content='', detail=none, columnsize=0, tokenize='ascii')"
        )

    def add(self, rows: Sequence[tuple[int, str]]) -> None:
        """Each row is a conversation's number and its `stored_words`."""
        self._execute(f"INSERT INTO {TABLE} (rowid, words) VALUES (?, ?)", list(rows))

    def remove(self, number: int, body: bytes) -> None:
        delete = f"INSERT INTO {TABLE} ({TABLE}, rowid, words) VALUES ('delete', ?, ?)"
        # FTS5 refuses to lose more words than it was given, which may have been without repeats.
        self._execute(delete, (number, each_once(stored_words(body))))

    def rewrite(self) -> None:
        """Leave no trace of the words that were removed."""
        self._execute(f"INSERT INTO {TABLE} ({TABLE}) VALUES ('optimize')")

    def holding(self, words: Sequence[str], starts: Sequence[str]) -> sa.Select[int]:
        terms = [*(f'"{word}"' for word in words), *(f'"{start}"*' for start in starts)]
        table = sa.table(TABLE, sa.column("rowid", sa.Integer))
        matches = sa.literal_column(TABLE).match(" ".join(terms))
        return sa.select(table.c.rowid.label("number")).where(matches)


class _Vectors:
    """The words go in as they are, past PostgreSQL's parser. Too many are split over rows."""

    def __init__(self, connection: sa.Connection) -> None:
        self._execute = connection.exec_driver_sql

    def create(self) -> None:
        columns = "number bigint NOT NULL, split boolean NOT NULL, words tsvector NOT NULL"
        self._execute(f"CREATE TABLE {TABLE} ({columns})")
        self._execute(f"CREATE INDEX ON {TABLE} (number)")
        self._execute(f"CREATE INDEX ON {TABLE} (number) WHERE split")
        self._execute(f"CREATE INDEX ON {TABLE} USING gin (words)")

    def add(self, rows: Sequence[tuple[int, str]]) -> None:
        vector = "array_to_tsvector(array_remove(string_to_array(%s, ' '), ''))"
        distinct = [(number, each_once(words)) for number, words in rows]
        parts = [
            (number, len(words) > _VECTOR_CHARACTERS, part)
            for number, words in distinct
            for part in _parts(words)
        ]
        self._execute(f"INSERT INTO {TABLE} VALUES (%s, %s, {vector})", parts)

    def remove(self, number: int, body: bytes) -> None:
        self._execute(f"DELETE FROM {TABLE} WHERE number = %s", (number,))

    def rewrite(self) -> None:
        """The server does this when it vacuums."""

    def holding(self, words: Sequence[str], starts: Sequence[str]) -> sa.Select[int]:
        terms = [*(f"'{word}'" for word in words), *(f"'{start}':*" for start in starts)]
        query = sa.text(
            f"SELECT number FROM {TABLE} WHERE NOT split AND words @@ CAST(:all AS tsquery) "
            f"UNION ALL SELECT number FROM {TABLE}, unnest(string_to_array(:all, '&')) AS term "
            "WHERE split AND words @@ CAST(term AS tsquery) "
            "GROUP BY number HAVING count(DISTINCT term) = :terms"
        ).bindparams(
            sa.bindparam("all", "&".join(terms), unique=True),
            sa.bindparam("terms", len(terms), unique=True),
        )
        found = query.columns(number=sa.Integer).subquery()
        return sa.select(found.c.number)


def _parts(words: str) -> Iterator[str]:
    start = 0
    while len(words) - start > _VECTOR_CHARACTERS:
        end = words.rindex(" ", start, start + _VECTOR_CHARACTERS)
        yield words[start:end]
        start = end + 1
    yield words[start:]


_BATCH = 200
_id, _number = conversations.c.id, conversations.c.number
_BODIES = sa.select(_number, conversations.c.body)
_NUMBERS = sa.select(_number, _id)
_BY_ID = _BODIES.where(_id == sa.bindparam("id"))


class WordIndex:
    """Changes to the index in one transaction. Additions wait for `save`, being cheaper in bulk."""

    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection
        self._table = word_table(connection)
        self._waiting: dict[str, str] = {}

    def create(self) -> None:
        """Make the index, of the conversations that are stored. A damaged one gets no words."""
        self._table.create()
        self.fill(_words_if_whole)

    def fill(self, words_of: Callable[[bytes], str] = stored_words) -> None:
        """Put every stored conversation into an empty index."""
        batch, after = _BODIES.order_by(_number).limit(_BATCH), 0
        while rows := self._connection.execute(batch.where(_number > after)).all():
            self._table.add([(number, words_of(body)) for number, body in rows])
            after = rows[-1].number

    def add(self, id: str, words: str) -> None:
        """`words` are the `words_of` it. Its row must be stored before `save`."""
        self._waiting[id] = words

    def remove(self, id: str) -> None:
        """Forget a conversation, before its row changes or goes."""
        if id in self._waiting:
            del self._waiting[id]
        elif row := self._connection.execute(_BY_ID, {"id": id}).first():
            self._table.remove(row.number, row.body)

    def erase(self, ids: Collection[str]) -> None:
        """Removing only notes that words are gone. This also rewrites the index without them."""
        for id in set(ids):
            self.remove(id)
        self._table.rewrite()

    def save(self) -> None:
        waiting = iter(self._waiting)
        while ids := list(islice(waiting, _BATCH)):
            rows = self._connection.execute(_NUMBERS.where(_id.in_(ids)).order_by(_number))
            self._table.add([(number, self._waiting[id]) for number, id in rows])
        self._waiting.clear()


def _words_if_whole(body: bytes) -> str:
    """Damage is reported when its conversation is read, and must not keep the others shut."""
    try:
        return stored_words(body)
    except (MulliganError, ValueError, KeyError):
        return ""


def holding(connection: sa.Connection, query: str) -> sa.Select[int]:
    """The numbers of the conversations with all its words, the last perhaps as a start."""
    first, *others = (_with_all(connection, words) for words in spellings(query))
    return sa.select(sa.union(first, *others).subquery().c.number) if others else first


def _with_all(connection: sa.Connection, words: Sequence[str]) -> sa.Select[int]:
    whole, starts = whole_and_start(words)
    return word_table(connection).holding(list(dict.fromkeys(whole)), starts)
