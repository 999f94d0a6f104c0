"""Storing one person's edit of a part of a task, while others may be editing it too."""

from mulligan.core.errors import ChangedMeanwhile
from mulligan.core.jsontext import digest
from mulligan.core.task import Task
from mulligan.store import Store
from mulligan.tasks.edit.editor import change_task
from mulligan.tasks.edit.parts import Part, Texts, as_typed


class Clash(ChangedMeanwhile):
    """Two people changed the same thing."""

    def __init__(self, theirs: Texts, names: list[str], merged: Texts) -> None:
        super().__init__("someone else changed this meanwhile. Nothing was stored.")
        self.theirs, self.names = theirs, names
        self.merged = merged
        """What would be stored if this edit won."""


def versions(texts: Texts) -> Texts:
    """What an editor keeps of the texts that it read, to tell later who changed what."""
    return {name: digest(as_typed(text)) for name, text in texts.items() if text}


def edit_part(store: Store, slug: str, part: Part, read: Texts, typed: Texts) -> list[Task]:
    """Store what `typed` changes from the `versions` that were `read`. Raises `Clash`."""

    def change(task: Task) -> Task:
        stored = part.read(task)
        now, mine = versions(stored), versions(typed)
        changed = _differing(read, mine)
        if read and not changed:
            return task
        if part.whole:
            merged = stored | typed
            merged |= dict.fromkeys(stored.keys() - typed.keys(), "")
            clashing = _differing(now, mine) if now != read else []
        else:
            merged = stored | {name: typed.get(name, "") for name in changed}
            clashing = [n for n in changed if now.get(n) not in (read.get(n), mine.get(n))]
        if clashing:
            raise Clash(stored, clashing, merged)
        return part.write(task, merged)

    return change_task(store, slug, change)


def _differing(one: Texts, other: Texts) -> list[str]:
    return [name for name in one | other if one.get(name) != other.get(name)]
