"""The connection: transactions, migrations, and database faults in the user's terms."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from sqlalchemy import URL, Connection, StaticPool, create_engine, event, inspect, text
from sqlalchemy.exc import DBAPIError

from mulligan.core.errors import MulliganError, Unavailable
from mulligan.files import file_error

MIGRATIONS = Path(__file__).parent / "migrations"
_LOCK_WAIT_SECONDS = 60
# 32 MiB holds the indexes of 100,000 conversations. SQLite's own 2 MiB would read them each time.
_CACHE = "PRAGMA cache_size = -32768"


def revisions() -> list[str]:
    """The known schema versions, oldest first. Found by name, since Alembic is slow to import."""
    return sorted(path.name[:4] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))


class Database:
    """A SQLite file or, with no path, an empty database in memory."""

    def __init__(self, path: Path | None) -> None:
        self._name = str(path or "the store")
        if path:
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise file_error(error, path.parent) from None
        self._rehearsing: Connection | None = None
        self._engine = create_engine(
            URL.create("sqlite", database=str(path) if path else None),
            # The driver's own transactions begin too late to cover a read before a write.
            connect_args={"timeout": _LOCK_WAIT_SECONDS, "isolation_level": None},
            poolclass=None if path else StaticPool,
        )
        event.listen(self._engine, "connect", lambda driver, _: driver.execute(_CACHE))

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        try:
            held = self._rehearsing
            with nullcontext(held) if held else self._engine.connect() as connection:
                yield connection
        except DBAPIError as error:
            raise Unavailable(
                f"the store cannot be used: {error.orig}.",
                where=self._name,
                advice="What was stored before is unchanged. Mend the cause and run this again.",
            ) from error

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction, which is the only writer until it ends."""
        with self.reading() as connection:
            if self._rehearsing:
                yield connection
                return
            _begin(connection)
            yield connection
            connection.commit()

    @contextmanager
    def erasing(self) -> Iterator[Connection]:
        """A transaction whose deletions leave nothing behind in the file."""
        with self.writing() as connection:
            yield connection
        with self.reading() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def rehearsal(self) -> Iterator[Connection]:
        """Until it ends, everything happens in one transaction that is never committed."""
        with self.reading() as connection:
            _begin(connection)
            self._rehearsing = connection
            try:
                yield connection
            finally:
                self._rehearsing = None

    def upgrade(self) -> None:
        """Bring the schema up to date. One from a newer Mulligan is refused, untouched."""
        known = revisions()
        with self.reading() as connection:
            found = _revision(connection)
            if found == known[-1]:
                return
            if found is not None and found not in known:
                raise MulliganError(
                    f"this store was written by a newer Mulligan (schema {found}; this version "
                    f"knows up to {known[-1]}). It has not been changed.",
                    where=self._name,
                    advice="Upgrade Mulligan, or set MULLIGAN_HOME to use another workspace.",
                )
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")

        from alembic import command
        from alembic.config import Config

        with self.writing() as connection:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            command.upgrade(config, "head")

    def close(self) -> None:
        self._engine.dispose()


def _begin(connection: Connection) -> None:
    connection.exec_driver_sql("PRAGMA foreign_keys = ON")
    # Always, since any write may free a page with words that are later to be erased.
    connection.exec_driver_sql("PRAGMA secure_delete = ON")
    connection.exec_driver_sql("BEGIN IMMEDIATE")


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.scalar(text("SELECT version_num FROM alembic_version"))  # type: ignore[no-any-return]
