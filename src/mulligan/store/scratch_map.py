"""A number for each of more names than fit in memory."""

import sqlite3
import weakref
from typing import Any

from mulligan.core.errors import Unavailable


class ScratchMap:
    """It is no part of any store. Beyond 2 MB it goes to a file, which not even a kill leaves."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._run("PRAGMA journal_mode = OFF")
        self._run("CREATE TABLE map (name TEXT PRIMARY KEY, number INTEGER) WITHOUT ROWID")

    def get(self, name: str) -> int | None:
        row = self._run("SELECT number FROM map WHERE name = ?", name)
        return row[0] if row else None

    def set(self, name: str, number: int | None) -> None:
        self._run("REPLACE INTO map VALUES (?, ?)", name, number)

    def _run(self, statement: str, *values: object) -> Any:
        try:
            return self._database.execute(statement, values).fetchone()
        except sqlite3.OperationalError as error:
            raise Unavailable(
                f"a temporary file cannot be written: {error}.",
                advice="What had finished is saved. Make room for it, and run this again.",
            ) from error
