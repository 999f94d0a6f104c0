from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from mulligan.store.search import word_index
from mulligan.store.tables import metadata
from tests.stores import open_database

STORE = Path(".mulligan/mulligan.db")


def test_the_migrations_build_the_tables_that_the_code_uses():
    def declared(name, kind, parents):
        return kind != "table" or not name.startswith(word_index.TABLE)

    with open_database(create=True) as database, database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"include_name": declared})
        differences = [(kind, part.name) for kind, part in compare_metadata(context, metadata)]
        on_sqlite = connection.dialect.name == "sqlite"
    assert differences == ([] if on_sqlite else [("add_index", "ix_conversations_filters")])


def test_a_store_from_a_newer_version_is_refused_untouched(cli):
    Path("log.json").write_text('[{"role": "user", "content": "Hi"}]')
    cli("import", "log.json")
    with open_database() as database, database.writing() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    before = [path.read_bytes() for path in Path().glob(str(STORE))]
    for command in (["import", "log.json"], ["review"], ["conversations", "list"]):
        assert "written by a newer Mulligan" in cli(*command, code=2).err
    assert [path.read_bytes() for path in Path().glob(str(STORE))] == before


@pytest.mark.sqlite
def test_a_damaged_store_is_named(cli):
    STORE.parent.mkdir()
    STORE.write_text("not a database" * 100)
    assert "mulligan.db: the store cannot be used" in cli("tasks", "list", code=2).err


def test_looking_makes_no_workspace(cli):
    assert cli("findings", "list", "--json").json == []
    assert not STORE.parent.exists()
