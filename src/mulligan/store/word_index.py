"""Which conversations hold which words. All of search that is particular to SQLite is here."""

from collections.abc import Sequence
from itertools import islice

import sqlalchemy as sa

from mulligan.store.tables import conversations
from mulligan.store.words import stored_words

TABLE = "conversation_words"

_BATCH = 200
# A shorter start fits so many words that it is slow, and narrows nothing down.
_SHORTEST_START = 3
# It keeps neither the text nor the words' places, only each word's conversations.
_CREATE = (
    f"CREATE VIRTUAL TABLE {TABLE} "
    "USING fts5(words, content='', detail=none, columnsize=0, tokenize='ascii')"
)
_ADD = f"INSERT INTO {TABLE} (rowid, words) VALUES (?, ?)"
_REMOVE = f"INSERT INTO {TABLE} ({TABLE}, rowid, words) VALUES ('delete', ?, ?)"
_REWRITE = f"INSERT INTO {TABLE} ({TABLE}) VALUES ('optimize')"
_table = sa.table(TABLE, sa.column("rowid", sa.Integer), sa.column("words", sa.Text))
_id, _number = conversations.c.id, conversations.c.number
_BODIES = sa.select(_number, conversations.c.body)
_NUMBERS = sa.select(_number, _id)
_BY_ID = _BODIES.where(_id == sa.bindparam("id"))


class WordIndex:
    """Changes to the index in one transaction. Additions wait for `save`, being cheaper in bulk."""

    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection
        self._waiting: dict[str, str] = {}

    def create(self) -> None:
        """Make the index, of the conversations that are stored."""
        self._connection.exec_driver_sql(_CREATE)
        for rows in self._connection.execute(_BODIES.order_by(_number)).partitions(_BATCH):
            words = [(number, stored_words(body)) for number, body in rows]
            self._connection.exec_driver_sql(_ADD, words)

    def add(self, id: str, words: str) -> None:
        """`words` are the `stored_words` of its body. Its row must be stored before `save`."""
        self._waiting[id] = words

    def remove(self, id: str) -> None:
        """Forget a conversation, before its row changes or goes."""
        if id in self._waiting:
            del self._waiting[id]
        elif row := self._connection.execute(_BY_ID, {"id": id}).first():
            self._connection.exec_driver_sql(_REMOVE, (row.number, stored_words(row.body)))

    def erase(self, ids: Sequence[str]) -> None:
        """Removing only notes that words are gone. This also rewrites the index without them."""
        for id in set(ids):
            self.remove(id)
        self._connection.exec_driver_sql(_REWRITE)

    def save(self) -> None:
        waiting = iter(self._waiting)
        while ids := list(islice(waiting, _BATCH)):
            rows = self._connection.execute(_NUMBERS.where(_id.in_(ids)).order_by(_number))
            words = [(number, self._waiting[id]) for number, id in rows]
            self._connection.exec_driver_sql(_ADD, words)
        self._waiting.clear()


def holding(words: Sequence[str]) -> sa.Select[int]:
    """The numbers of the conversations with all these words, the last perhaps as a start."""
    *whole, last = words
    terms = [f'"{word}"' for word in dict.fromkeys(whole)]
    terms.append(f'"{last}"*' if len(last) >= _SHORTEST_START else f'"{last}"')
    matches = sa.literal_column(TABLE).match(" ".join(terms))
    return sa.select(_table.c.rowid.label("number")).where(matches)
