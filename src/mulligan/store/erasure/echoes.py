"""Taking a deleted customer's words out of what was learnt or copied from their conversations."""

from collections.abc import Callable, Collection, Iterator
from itertools import count
from typing import Any

from sqlalchemy import Connection, select

from mulligan.core.findings import LIKE_A_REASON, OTHER, FailureMode
from mulligan.core.jsontext import as_text
from mulligan.core.task import Recorded, Task
from mulligan.core.tools import Tool
from mulligan.core.tools.sources import Sources
from mulligan.store.bookmarks import (
    ACCEPTED_MAPPINGS,
    FROZEN_LESSONS,
    RULE_DRAFTS,
    write_bookmark,
)
from mulligan.store.erasure.memory import Memory
from mulligan.store.erasure.own_words import OwnWords
from mulligan.store.modes.editor import SPLIT_OFF, ModeEditor
from mulligan.store.modes.rows import ModeNames, mode_at
from mulligan.store.tables import bookmarks, corrections, findings, former_names, taxonomies
from mulligan.store.tasks import rewrite_tasks

STEP_FRAME = "kind", "tool", "by"
"""A step's own fields that hold nobody's words. In a result, a field so named may."""
_TEXTS = "name", "category", "definition", "exclusions", "note"


def clear_modes(connection: Connection, words: OwnWords) -> list[str]:
    """The modes as they stand and as they were frozen. Gives those that changed, as now named."""
    editor, changed = ModeEditor(connection), set()
    for id in ModeNames(connection).present:
        mode = mode_at(connection, id)
        if (clear := _cleared(mode, words)) != mode:
            names = ModeNames(connection)
            numbered = (clear.name + f" ({n})" * (n > 1) for n in count(1))
            name = next(each for each in numbered if names.id(each) in (None, id))
            editor.change(mode.name, **dict(clear) | {"name": name})
            changed.add(id)
    for version, frozen in connection.execute(
        select(taxonomies.c.version, taxonomies.c.modes)
    ).all():
        was = {id: FailureMode.model_validate(mode) for id, mode in frozen.items()}
        if now := {id: new for id, old in was.items() if (new := _cleared(old, words)) != old}:
            modes = frozen | {id: mode.model_dump(mode="json") for id, mode in now.items()}
            same = taxonomies.c.version == version
            connection.execute(taxonomies.update().where(same), {"modes": modes})
            changed |= set(map(int, now))
    _drop_former_names(connection, words, changed)
    return [name for id, name in ModeNames(connection).present.items() if id in changed]


def _cleared(mode: FailureMode, words: OwnWords) -> FailureMode:
    # Without a model, discovery cuts a mode's name, category and definition out of the reasons.
    quoted = LIKE_A_REASON in mode.definition
    texts = {
        field: words.removed(getattr(mode, field), quoted=quoted and field != "note")
        for field in _TEXTS
        if (field, mode.name) != ("name", OTHER)
    }
    examples = [
        each
        for each in mode.examples
        if not words.is_theirs(each) and words.removed(each, quoted=quoted) == each
    ]
    return mode.model_copy(update=texts | {"examples": examples})


def _drop_former_names(connection: Connection, words: OwnWords, changed: set[int]) -> None:
    """What still goes by such a name is first given the present one."""
    gone = [
        name
        for name, id in connection.execute(select(former_names.c.name, former_names.c.mode))
        if words.removed(name, quoted=id in changed) != name
    ]
    if not gone:
        return
    rewrite_tasks(connection, lambda task: task, always=True)
    names = ModeNames(connection)
    splits = select(bookmarks).where(bookmarks.c.name.startswith(SPLIT_OFF))
    for name, parent in connection.execute(splits).all():
        same = bookmarks.c.name == name
        connection.execute(bookmarks.update().where(same), {"value": names.current(parent)})
    connection.execute(former_names.delete().where(former_names.c.name.in_(gone)))


def clear_corrections(connection: Connection, words: OwnWords) -> list[str]:
    """One may have been taken from their conversation. Gives the conversations of those."""

    def cleared(value: Any) -> Any:
        if isinstance(value, dict):
            return {words.removed(key): cleared(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return list(map(cleared, value))
        if isinstance(value, str | int) and not isinstance(value, bool):
            return value if (text := words.removed(str(value))) == str(value) else text
        return value

    changed = set()
    for row in connection.execute(select(corrections)).all():
        steps = [{k: v if k in STEP_FRAME else cleared(v) for k, v in s.items()} for s in row.steps]
        clear = {"steps": steps, "expected": cleared(row.expected)}
        if clear != {"steps": row.steps, "expected": row.expected}:
            connection.execute(corrections.update().where(corrections.c.id == row.id), clear)
            changed.add(row.conversation)
    return sorted(changed)


def clear_remarks(connection: Connection, words: OwnWords) -> None:
    """Why others' findings were dismissed, or lost a correction that had borrowed a lookup."""
    for column in (findings.c.dismissal, findings.c.uncorrected):
        for id, remark in connection.execute(
            select(findings.c.id, column).where(column != "")
        ).all():
            if (clear := words.removed(remark)) != remark:
                connection.execute(findings.update().filter_by(id=id), {column.name: clear})
    rewrite_lists(
        connection,
        FROZEN_LESSONS,
        lambda lessons: [each | {"because": words.removed(each["because"])} for each in lessons],
    )


def clear_drafts(connection: Connection, words: OwnWords) -> None:
    """Their model saw sample results. A rule with a word erased is another rule, so it goes."""

    def names_them(rule: dict[str, Any]) -> bool:
        return any(words.removed(text) != text for text in rule.values() if isinstance(text, str))

    rewrite_lists(
        connection,
        RULE_DRAFTS,
        lambda drafts: [
            each | {"doubt": words.removed(each["doubt"])}
            for each in drafts
            if not names_them(each["rule"])
        ],
    )


def clear_mappings(connection: Connection) -> None:
    """A log may name its speakers, and no conversation keeps the name to tell whose it was."""

    def without_people(mapping: dict[str, Any]) -> dict[str, Any]:
        roles = mapping.get("roles", {})
        return mapping | {"roles": {name: kind for name, kind in roles.items() if kind != "user"}}

    rewrite_lists(connection, ACCEPTED_MAPPINGS, lambda all: list(map(without_people, all)))


def rewrite_lists(
    connection: Connection, prefix: str, change: Callable[[list[Any]], list[Any]]
) -> None:
    """The lists in the bookmarks whose names begin so."""
    lists = select(bookmarks).where(bookmarks.c.name.startswith(prefix))
    for name, items in connection.execute(lists).all():
        if items and (changed := change(items)) != items:
            write_bookmark(connection, name, changed)


class Loans:
    """What deleted conversations lent to tasks that were made of others."""

    def __init__(self, ids: Collection[str], words: OwnWords, memory: Memory) -> None:
        self._words = words
        self._stand_ins = {id: f"erased-{memory.key(('id', id)).hex()[:8]}" for id in ids}

    def recalled(self, task: Task) -> Task:
        """A catalogue's lookup with no word of theirs stays, and no longer says who saw it."""
        if task.made_from in self._stand_ins:
            return task
        public = {tool.name for tool in task.tools if not tool.personal}
        kept = [each for each in task.recording if not self._is_theirs(each, public)]
        tools = list(map(self._unlearnt, task.tools))
        fewer = task.model_copy(update={"recording": kept, "tools": tools})
        clear = fewer.model_copy(update={"recording": list(map(self._unnamed, kept))})
        if clear == task:
            return task
        if fewer != task:
            return clear
        # It plays as it did, so the gate still knows it.
        return clear.model_copy(
            update={"earlier_hashes": dict.fromkeys(task.hashes(), clear.identity())}
        )

    def _is_lent(self, entry: Recorded) -> bool:
        return entry.origin != "own" and entry.conversation in self._stand_ins

    def _is_theirs(self, entry: Recorded, public: set[str]) -> bool:
        return self._is_lent(entry) and (
            entry.tool not in public or self._words.are_in(as_text([entry.arguments, entry.result]))
        )

    def _unnamed(self, entry: Recorded) -> Recorded:
        if not self._is_lent(entry):
            return entry
        return entry.model_copy(update={"conversation": self._stand_ins[entry.conversation]})

    def _unlearnt(self, tool: Tool) -> Tool:
        if tool.sources and self._words.are_in(as_text(list(_values(tool.sources)))):
            return tool.model_copy(update={"sources": None})
        return tool


def _values(sources: Sources) -> Iterator[Any]:
    """What it repeats from the recorded calls."""
    yield from sources.always.values()
    yield from sources.record.only_if.values() if sources.record else ()
    for part in sources.parts():
        yield from (each for each in part.text if isinstance(each, str))
        yield from filter(None, [part.constant, part.new_id])
