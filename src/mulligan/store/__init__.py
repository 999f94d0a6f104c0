"""All SQL: the tables, their migrations, and a small class of queries for each subject."""

from collections.abc import Iterator
from contextlib import contextmanager

from mulligan.settings import workspace
from mulligan.store.conversations import Conversations
from mulligan.store.database import Database
from mulligan.store.findings import Findings
from mulligan.store.modes import Modes
from mulligan.store.tasks import Tasks
from mulligan.store.tools import Tools

STORE_FILE = "mulligan.db"


class Store:
    def __init__(self, database: Database) -> None:
        self.conversations = Conversations(database)
        self.tools = Tools(database)
        self.modes = Modes(database)
        self.findings = Findings(database)
        self.tasks = Tasks(database)


@contextmanager
def open_store(*, create: bool = False) -> Iterator[Store]:
    """The workspace's store. Without `create`, a missing one reads as empty and is not made."""
    path = workspace() / STORE_FILE
    database = Database(path if create or path.exists() else None)
    try:
        database.upgrade()
        yield Store(database)
    finally:
        database.close()
