"""The stored tool catalogue."""

from collections.abc import Mapping

from pydantic import TypeAdapter
from sqlalchemy import Connection, select

from mulligan.core.errors import MulliganError, suggest
from mulligan.core.jsontext import dumps
from mulligan.core.tools import ToolDefinition, ToolKind, ToolSetting
from mulligan.core.tools.catalogue import ToolCatalogue, ToolUsage
from mulligan.store.bookmarks import read_bookmark, write_bookmark
from mulligan.store.database import Queries
from mulligan.store.tables import tools

_USAGE = TypeAdapter(ToolUsage)
_MODEL_KINDS = "tool kinds from a model"


class StoredTools(Queries):
    def catalogue(self, from_file: Mapping[str, ToolSetting]) -> ToolCatalogue:
        """Every known tool. What is stored beats the settings file."""
        with self._database.reading() as connection:
            catalogue = load_catalogue(connection)
            catalogue.model_kinds = read_bookmark(connection, _MODEL_KINDS) or {}
        stored = {name: own.over(from_file.get(name)) for name, own in catalogue.settings.items()}
        catalogue.settings = {**from_file, **stored}
        return catalogue

    def keep_model_kinds(self, kinds: Mapping[str, ToolKind]) -> None:
        """Store what a model said of unsure tools, over what one said of them before."""
        with self._database.writing() as connection:
            earlier = read_bookmark(connection, _MODEL_KINDS) or {}
            write_bookmark(connection, _MODEL_KINDS, {**earlier, **kinds})

    def set(self, name: str, setting: ToolSetting) -> None:
        with self._database.writing() as connection:
            catalogue = load_catalogue(connection)
            if name not in catalogue.names:
                raise MulliganError(
                    f'no tool is named "{name}".',
                    advice=suggest(name, catalogue.names),
                    code="no_such_tool",
                    name=name,
                )
            merged = dumps(setting.over(catalogue.settings.get(name)))
            connection.execute(tools.update().where(tools.c.name == name), {"setting": merged})


def load_catalogue(connection: Connection) -> ToolCatalogue:
    catalogue = ToolCatalogue()
    for name, definition, usage, setting in connection.execute(
        select(tools).order_by(tools.c.name)
    ):
        if definition:
            catalogue.definitions[name] = ToolDefinition.model_validate_json(definition)
        if usage:
            catalogue.usage[name] = _USAGE.validate_json(usage)
        if setting:
            catalogue.settings[name] = ToolSetting.model_validate_json(setting)
    return catalogue


def save_catalogue(connection: Connection, catalogue: ToolCatalogue) -> None:
    parts: dict[str, Mapping[str, object]] = {
        "definition": catalogue.definitions,
        "usage": catalogue.usage,
        "setting": catalogue.settings,
    }
    rows = [
        {"name": name} | {key: dumps(of[name]) if name in of else None for key, of in parts.items()}
        for name in catalogue.names
    ]
    connection.execute(tools.delete())
    if rows:
        connection.execute(tools.insert(), rows)
