"""All SQL: the tables, their migrations, and a small class of queries for each subject."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from mulligan.store.backends.places import STORE_FILE as STORE_FILE
from mulligan.store.backends.places import own_place
from mulligan.store.bookmarks import Bookmarks
from mulligan.store.conversations.queries import StoredConversations
from mulligan.store.conversations.writer import Writer
from mulligan.store.database import Database
from mulligan.store.findings import StoredFindings
from mulligan.store.modes.queries import StoredModes
from mulligan.store.scores import StoredScores
from mulligan.store.search.queries import Search
from mulligan.store.search.word_index import WordIndex
from mulligan.store.tables import metadata
from mulligan.store.tasks import StoredTasks
from mulligan.store.tools import StoredTools, save_catalogue


class Store:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.indexes_any_length = database.backend.indexes_any_length
        self.bookmarks = Bookmarks(database)
        self.conversations = StoredConversations(database)
        self.search = Search(database)
        self.tools = StoredTools(database)
        self.modes = StoredModes(database)
        self.findings = StoredFindings(database)
        self.scores = StoredScores(database)
        self.tasks = StoredTasks(database)

    @contextmanager
    def writer(self) -> Iterator[Writer]:
        """One transaction: all that is written in it is stored, or none."""
        with self._database.writing() as connection:
            words = WordIndex(connection)
            writer = Writer(connection, words)
            yield writer
            words.save()
            save_catalogue(connection, writer.catalogue)


@contextmanager
def open_store(*, create: bool = False) -> Iterator[Store]:
    """The workspace's store. Without `create`, a missing one reads as empty and is not made."""
    with open_database(create=create) as database:
        yield Store(database)


@contextmanager
def open_database(*, create: bool = False) -> Iterator[Database]:
    """As `open_store`, for what works on the database as a whole."""
    found = Database(own_place()) if create else _existing() or Database(None)
    with closing(found) as database:
        database.upgrade()
        yield database


@contextmanager
def scratch_store() -> Iterator[Store]:
    """An empty store that is thrown away."""
    with (
        TemporaryDirectory() as folder,
        closing(Database(Path(folder, STORE_FILE))) as database,
        database.rehearsal() as connection,
    ):
        metadata.create_all(connection)
        WordIndex(connection).create()
        yield Store(database)


@contextmanager
def rehearsal_store() -> Iterator[Store]:
    """The workspace's store, in which nothing that is written is kept."""
    if (database := _existing()) is None:
        with scratch_store() as store:
            yield store
        return
    with closing(database):
        database.upgrade()
        with database.rehearsal():
            yield Store(database)


def _existing() -> Database | None:
    """The workspace's database, unless no store has been made there."""
    place = own_place()
    if isinstance(place, Path):
        return Database(place) if place.exists() else None
    with ExitStack() as stack:
        database = stack.enter_context(closing(Database(place)))
        if database.revision() is None:
            return None
        stack.pop_all()
    return database
