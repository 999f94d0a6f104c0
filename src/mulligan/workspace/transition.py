"""What the commands that do not yet call a workspace open the store with."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from mulligan import store
from mulligan.store.backends.places import Place
from mulligan.store.database import Database
from mulligan.workspace.home import Home


@contextmanager
def open_store(*, create: bool = False) -> Iterator[store.Store]:
    with Home() as home:
        yield home.made_store() if create else home.store


@contextmanager
def open_database(*, create: bool = False) -> Iterator[Database]:
    with open_store(create=create) as opened:
        yield opened.database


def rehearsal_store() -> AbstractContextManager[store.Store]:
    return store.rehearsal_store(own_place())


def own_place() -> Place:
    return Home().place
