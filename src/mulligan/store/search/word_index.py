"""Which conversations hold which words."""

from collections.abc import Sequence
from itertools import islice

import sqlalchemy as sa

from mulligan.store.search.word_tables import word_table
from mulligan.store.search.words import stored_words
from mulligan.store.tables import conversations

_BATCH = 200
# A shorter start fits so many words that it is slow, and narrows nothing down.
_SHORTEST_START = 3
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
        """Make the index, of the conversations that are stored."""
        self._table.create()
        self.fill()

    def fill(self) -> None:
        """Put every stored conversation into an empty index."""
        batch, after = _BODIES.order_by(_number).limit(_BATCH), 0
        while rows := self._connection.execute(batch.where(_number > after)).all():
            self._table.add([(number, stored_words(body)) for number, body in rows])
            after = rows[-1].number

    def add(self, id: str, words: str) -> None:
        """`words` are the `stored_words` of its body. Its row must be stored before `save`."""
        self._waiting[id] = words

    def remove(self, id: str) -> None:
        """Forget a conversation, before its row changes or goes."""
        if id in self._waiting:
            del self._waiting[id]
        elif row := self._connection.execute(_BY_ID, {"id": id}).first():
            self._table.remove(row.number, row.body)

    def erase(self, ids: Sequence[str]) -> None:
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


def holding(connection: sa.Connection, words: Sequence[str]) -> sa.Select[int]:
    """The numbers of the conversations with all these words, the last perhaps as a start."""
    whole, starts = (words[:-1], words[-1:]) if len(words[-1]) >= _SHORTEST_START else (words, [])
    return word_table(connection).holding(list(dict.fromkeys(whole)), starts)
