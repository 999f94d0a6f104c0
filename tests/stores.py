"""The store behind the command line, for tests that look inside it."""

from contextlib import contextmanager

from mulligan import Workspace, store


@contextmanager
def open_store(*, create=False):
    with Workspace() as workspace:
        yield workspace.made_store() if create else workspace.store


@contextmanager
def open_database(*, create=False):
    with open_store(create=create) as opened:
        yield opened.database


def rehearsal_store():
    return store.rehearsal_store(Workspace().place)
