"""What every part of a workspace works on: its folder, its settings and its store."""

import asyncio
import sys
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from mulligan.core.errors import MulliganError
from mulligan.files import read_text
from mulligan.settings import (
    SETTINGS_FILE,
    STORE_FILE,
    Settings,
    default_database_url,
    default_home,
    load_settings,
)
from mulligan.workspace.parameters import Checked

if TYPE_CHECKING:
    from mulligan.models.batch.folder import BatchFolder
    from mulligan.store import Store
    from mulligan.store.backends.places import Place

T = TypeVar("T")


class Home(Checked):
    def __init__(
        self,
        path: str | Path | None = None,
        *,
        settings: str | Path | Settings | None = None,
        database_url: str | None = None,
    ) -> None:
        """Nothing is read or made until it is needed.

        Without `path` this is the command line's workspace, as MULLIGAN_HOME and
        MULLIGAN_DATABASE_URL give it. With one, neither is read.
        """
        self.path = (default_home() if path is None else Path(path).expanduser()).absolute()
        if database_url is None:
            database_url = default_database_url() if path is None else ""
        self._database_url = database_url
        self._settings_named = settings is not None
        self._settings = (
            settings
            if isinstance(settings, Settings)
            else Path(settings or SETTINGS_FILE).absolute()
        )
        self._settings_read: tuple[object, Settings] | None = None
        self._store: Store | None = None
        self._empty_store: Store | None = None
        self._opening = threading.Lock()
        self._counts: list[threading.Thread] = []
        self.closing = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End background work, and let go of the store. Using the workspace opens it again."""
        with self._opening:
            counts, self._counts = self._counts, []
            stores = list(filter(None, (self._store, self._empty_store)))
            self.closing = True
            for store in stores:
                store.database.closing = True
        try:
            for thread in counts:
                thread.join()
        finally:
            with self._opening:
                for store in stores:
                    store.database.close()
                    store.database.closing = False
                self._store = self._empty_store = None
                self.closing = False

    def in_background(self, work: Callable[[], object]) -> threading.Thread:
        """Start `work`. Closing stops it at its next query, and waits for it."""
        # No daemon, which the interpreter would kill on its way out, in the midst of native code.
        thread = threading.Thread(target=work, daemon=False)
        with self._opening:
            self._counts = [*(each for each in self._counts if each.is_alive()), thread]
            thread.start()
        return thread

    @property
    def settings(self) -> Settings:
        """As they were last read. A file that is half edited stops no job that is under way."""
        return self._settings_read[1] if self._settings_read else self.reread_settings()

    def reread_settings(self) -> Settings:
        """Take up an edit of the file. One that is refused leaves the settings as they were."""
        given = self._settings
        text = read_text(given) if isinstance(given, Path) and given.exists() else None
        if self._settings_read is None or self._settings_read[0] != text:
            if isinstance(given, Path):
                given = load_settings(given, required=self._settings_named)
            self._settings_read = text, given.model_copy(update={"home": self.path})
        return self._settings_read[1]

    @property
    def settings_file(self) -> Path:
        if isinstance(self._settings, Settings):
            advice = "Open the workspace with the path of a settings file."
            raise MulliganError("these settings have no file to change.", advice=advice)
        return self._settings

    @property
    def place(self) -> "Place":
        from mulligan.store.backends.places import place_of

        return place_of(self.path, self._database_url)

    @property
    def may_have_store(self) -> bool:
        """Told without loading a database's libraries."""
        return bool(self._database_url) or (self.path / STORE_FILE).exists()

    @property
    def store_is_old(self) -> bool:
        """Whether using the store would first upgrade it."""
        from mulligan.store.database import revisions, stored_schema

        return self.may_have_store and stored_schema(self.place) in revisions()[:-1]

    @property
    def store(self) -> "Store":
        """To read, or to change what is there. A missing one reads as empty, and is not made."""
        from mulligan.store import Store, exists, open_database

        if self._store or exists(self.place):
            return self.made_store()
        with self._opening:
            self._empty_store = self._empty_store or Store(open_database(None))
            return self._empty_store

    def made_store(self) -> "Store":
        """To add to. A missing one is made."""
        from mulligan.store import Store, open_database

        with self._opening:
            self._store = self._store or Store(open_database(self.place))
            return self._store


class Noun(Checked):
    """One group of a workspace's methods, such as `workspace.tasks`."""

    def __init__(self, home: Home) -> None:
        self._home = home


def batch_round(folder: "BatchFolder | None", store: "Store") -> AbstractContextManager[None]:
    """The folder is remembered, so that deleting a conversation can name it."""
    from mulligan.store.bookmarks import BATCH_FOLDERS

    if not folder:
        return nullcontext()
    store.bookmarks.include(BATCH_FOLDERS, str(folder.path.absolute()))
    return folder.round()


def finish(work: Coroutine[Any, Any, T]) -> T:
    """Run `work` to its end, also where a notebook or an async test owns this thread's loop."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        in_a_loop = False
    else:
        in_a_loop = True
    if not in_a_loop:
        with asyncio.Runner(loop_factory=_new_loop) as runner:
            return runner.run(work)
    loop = _new_loop()
    task = loop.create_task(work)

    def on_own_loop() -> T:
        with asyncio.Runner(loop_factory=lambda: loop):
            return loop.run_until_complete(task)

    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(on_own_loop).result()
        except KeyboardInterrupt:  # Or the job would go on spending after the person stopped it.
            loop.call_soon_threadsafe(task.cancel)
            raise


def _new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":  # Jupyter there chooses a kind that cannot start a process.
        return asyncio.ProactorEventLoop()
    return asyncio.new_event_loop()
