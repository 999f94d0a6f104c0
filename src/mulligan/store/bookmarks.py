"""Small named values that must outlast a command, such as how far a pull has come."""

from typing import Any

from sqlalchemy import select

from mulligan.store.database import Database
from mulligan.store.tables import bookmarks


class Bookmarks:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, name: str) -> Any:
        with self._database.reading() as connection:
            return connection.scalar(select(bookmarks.c.value).where(bookmarks.c.name == name))

    def set(self, name: str, value: Any) -> None:
        with self._database.writing() as connection:
            connection.execute(bookmarks.delete().where(bookmarks.c.name == name))
            connection.execute(bookmarks.insert(), {"name": name, "value": value})

    def setdefault(self, name: str, value: Any) -> Any:
        """The stored value, which is `value` if there was none."""
        with self._database.writing() as connection:
            found = connection.scalar(select(bookmarks.c.value).where(bookmarks.c.name == name))
            if found is None:
                connection.execute(bookmarks.insert(), {"name": name, "value": value})
        return value if found is None else found
