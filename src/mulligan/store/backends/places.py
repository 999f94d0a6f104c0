"""Where a store is: a SQLite file, or a PostgreSQL database. No message repeats a URL."""

import re
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from mulligan.core.errors import MulliganError
from mulligan.settings import DATABASE_VARIABLE
from mulligan.settings import STORE_FILE as STORE_FILE

Place = Path | URL

_SCHEMES = ("postgresql", "postgres", "postgresql+psycopg")
# One letter and a colon is a Windows drive.
_MEANT_AS_DATABASE = re.compile(r"^\s*[a-z][\w+]+:|\b(dbname|password)\s*=", re.IGNORECASE)


def place_of(folder: Path, url: str) -> Place:
    """Where a workspace's store is: in the database at `url`, or else in its folder."""
    return _parsed(url, DATABASE_VARIABLE) if url else folder / STORE_FILE


def named_place(text: str) -> Place:
    """The store that a database's URL, or a workspace's folder, stands for."""
    if _MEANT_AS_DATABASE.search(text):
        return _parsed(text.strip(), "the target")
    return Path(text).expanduser() / STORE_FILE


def _parsed(text: str, where: str) -> URL:
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = None
    # After a second @, the rest of a password would be taken for the host, and be shown.
    if url is None or url.drivername not in _SCHEMES or text.count("@") > 1:
        raise MulliganError(
            "this is not a URL of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE.",
            where=where,
            advice="Write an @ in a name or a password as %40. A SQLite store is named by its "
            "folder, as in MULLIGAN_HOME.",
        )
    return url
