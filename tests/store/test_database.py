import sqlite3
from contextlib import closing
from pathlib import Path

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from mulligan.store import word_index
from mulligan.store.database import Database
from mulligan.store.tables import metadata

STORE = Path(".mulligan/mulligan.db")


def test_the_migrations_build_the_tables_that_the_code_uses():
    def declared(name, kind, parents):
        return kind != "table" or not name.startswith(word_index.TABLE)

    database = Database(STORE)
    database.upgrade()
    with database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"include_name": declared})
        assert compare_metadata(context, metadata) == []
    database.close()


def test_a_store_from_a_newer_version_is_refused_untouched(cli):
    Path("log.json").write_text('[{"role": "user", "content": "Hi"}]')
    cli("import", "log.json")
    with closing(sqlite3.connect(STORE)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    before = STORE.read_bytes()
    for command in (["import", "log.json"], ["review"], ["conversations", "list"]):
        assert "written by a newer Mulligan" in cli(*command, code=2).err
    assert STORE.read_bytes() == before


def test_a_damaged_store_is_named(cli):
    STORE.parent.mkdir()
    STORE.write_text("not a database" * 100)
    assert "mulligan.db: the store cannot be used" in cli("tasks", "list", code=2).err


def test_looking_makes_no_workspace(cli):
    assert cli("findings", "list", "--json").json == []
    assert not STORE.parent.exists()
