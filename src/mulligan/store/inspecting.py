"""Looking at a store without making or upgrading it."""

from contextlib import closing
from pathlib import Path

from mulligan.store.database import Database
from mulligan.store.places import Place


def stored_schema(place: Place) -> str | None:
    """The version of its schema. None if there is no store yet."""
    if isinstance(place, Path) and not place.exists():
        return None
    with closing(Database(place)) as database:
        return database.revision()
