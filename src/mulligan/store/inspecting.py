"""Looking at a store without making or upgrading it."""

from contextlib import closing
from pathlib import Path

from mulligan.store.backends.places import Place
from mulligan.store.database import Database


def stored_schema(place: Place) -> str | None:
    """The version of its schema. None if there is no store yet."""
    if isinstance(place, Path) and not place.exists():
        return None
    with closing(Database(place)) as database:
        return database.revision()
