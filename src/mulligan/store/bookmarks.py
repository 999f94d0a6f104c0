"""Small named values that must outlast a command, such as how far a pull has come."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, select

from mulligan.store.database import Queries
from mulligan.store.tables import bookmarks

LOCAL_ANNOTATOR = "local annotator"
"""The bookmark of its weights, which are trained again when they are missing."""
REVIEW_DRAW = "review-draw:"
"""Begins the name of each bookmark that lists the ids of a sample."""
RULE_DRAFTS = "rule drafts"
"""A list. One that was drafted from a finding names its `conversation`."""
BATCH_FOLDERS = "batch folders"
"""Lists those that conversations have been written to."""
FROZEN_LESSONS = "lessons:"
"""With a taxonomy's version, the lessons that guide its annotators. Each names its conversation."""
SHIPPED = "shipped: "
"""With a mode's id, lists its fixes as they were recorded."""
TOLD = "told: "
"""With a hash of a webhook's address, what it has been told of each mode."""
THRESHOLD = "threshold: "
"""With a mode's id, a space and an annotator's name, the score from which the mode is present."""
STATED_PRICE = "stated price: "
"""With an annotator's name, what its owner says that a conversation costs, in US dollars."""
SCORES_IMPORTED = "scores imported"
"""How many times. An import can change scores and leave their number as it was."""
IGNORED_SIGNS = "ignored signs"
"""The kinds of misreading that no stored conversation is marked with."""
ACCEPTED_MAPPINGS = "accepted mappings"
"""Lists those that people have read an upload by."""
SIGN_INS = "sign-ins"
"""Lists the browsers that are signed in to the web app."""
REDACTION_KEY = "redaction key"


class Bookmarks(Queries):
    def get(self, name: str) -> Any:
        with self._database.reading() as connection:
            return read_bookmark(connection, name)

    def set(self, name: str, value: Any) -> None:
        with self._database.writing() as connection:
            write_bookmark(connection, name, value)

    def under(self, prefix: str) -> dict[str, Any]:
        """Those with a value whose names start so, by the rest of the name."""
        rows = self._database.rows(select(bookmarks).where(bookmarks.c.name.startswith(prefix)))
        return {name.removeprefix(prefix): value for name, value in rows if value is not None}

    def setdefault(self, name: str, value: Any) -> Any:
        """The stored value, which is `value` if there was none."""
        with self._database.writing() as connection:
            if (found := read_bookmark(connection, name)) is None:
                write_bookmark(connection, name, found := value)
        return found

    def include(self, name: str, item: Any) -> None:
        """Add `item` to a list that lacks it."""
        with self.changing_list(name) as items:
            if item not in items:
                items.append(item)

    @contextmanager
    def changing_list(self, name: str) -> Iterator[list[Any]]:
        """The list is stored as it is left, in the transaction that read it."""
        with self._database.writing() as connection:
            yield (items := read_bookmark(connection, name) or [])
            write_bookmark(connection, name, items)


def read_bookmark(connection: Connection, name: str) -> Any:
    return connection.scalar(select(bookmarks.c.value).where(bookmarks.c.name == name))


def write_bookmark(connection: Connection, name: str, value: Any) -> None:
    connection.execute(bookmarks.delete().where(bookmarks.c.name == name))
    connection.execute(bookmarks.insert(), {"name": name, "value": value})
