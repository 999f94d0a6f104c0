"""Changing stored tasks by hand: one in an editor, or many from a benchmark file."""

import os
import secrets
import shlex
import shutil
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from mulligan.core.data import problems, refusal
from mulligan.core.errors import ChangedMeanwhile, MulliganError
from mulligan.core.jsontext import canonical, digest, dumps, loads
from mulligan.core.task import Task
from mulligan.evals.benchmark.file import load_benchmark, task_problems
from mulligan.files import read_json, read_text, write_text
from mulligan.settings import default_home
from mulligan.store import Store

_STDERR = 2
_ATTEMPTS = 5


@dataclass(frozen=True)
class Imported:
    added: list[Task]
    changed: list[Task]
    unchanged: list[Task]


def same_task(one: Task, other: Task) -> bool:
    """Equal in every field, labels included, however the JSON was laid out."""
    one = one.model_copy(update={"earlier_hashes": other.earlier_hashes})
    return canonical(loads(dumps(one))) == canonical(loads(dumps(other)))


def version_of(task: Task) -> str:
    """Changes when anything does, labels included."""
    return digest(dumps(task))


def change_task(store: Store, slug: str, change: Callable[[Task], Task]) -> list[Task]:
    """Apply `change` to the task as it is now. Returns what was stored, that task first.

    A new split takes the conversation's other tasks along. If someone else stores one of them
    first, `change` is applied again, to their version.
    """
    for _ in range(_ATTEMPTS - 1):
        with suppress(ChangedMeanwhile):
            return _change_once(store, slug, change)
    return _change_once(store, slug, change)


def _change_once(store: Store, slug: str, change: Callable[[Task], Task]) -> list[Task]:
    task = store.tasks.get(slug)
    try:
        edited = Task.model_validate(dict(change(task)))
        found = list(task_problems(edited))
    except ValidationError as error:
        found = problems(error)
    if found:
        raise MulliganError("\n".join(found))
    if same_task(task, edited):
        return []
    changes = [(task, edited)]
    if task.source and edited.split != task.split:
        changes += [
            (other, other.model_copy(update={"split": edited.split}))
            for other in store.tasks.of_conversation(task.source.conversation)
            if other.slug != slug and other.split != edited.split
        ]
    store.tasks.replace(changes)
    return [new for _, new in changes]


def import_benchmark(store: Store, path: Path) -> Imported:
    """Store the tasks of a benchmark file: all of them, or none."""
    stored = {task.slug: task for task in store.tasks}
    imported = Imported([], [], [])
    for task in load_benchmark(path):
        if task.slug not in stored:
            imported.added.append(task)
        else:
            same = same_task(stored[task.slug], task)
            (imported.unchanged if same else imported.changed).append(task)
    new = [*imported.added, *imported.changed]
    slugs = {task.slug for task in new}
    _keep_one_split(new, [task for task in stored.values() if task.slug not in slugs], path)
    store.tasks.replace([(stored.get(task.slug), task) for task in new])
    return imported


def edit_task(
    store: Store,
    task: Task,
    *,
    reopen: Callable[[MulliganError], bool],
    resume: Path | None = None,
    quiet: bool = False,
) -> Task:
    """Open `task` in the user's editor, and store it once it is valid. No edit is ever lost."""
    text = (read_text(resume) if resume else dumps(task, indent=2)).rstrip("\n") + "\n"
    path = default_home() / "edits" / f"{task.slug[:40]}-{secrets.token_hex(3)}.json"
    write_text(path, text)
    while True:
        opened = False
        try:
            _open_editor(path, quiet)
            opened = True
            edited = _store_edit(store, task, path)
        except (MulliganError, KeyboardInterrupt) as stop:
            error = stop if isinstance(stop, MulliganError) else MulliganError("stopped.")
            if not path.is_file() or (not opened and path.read_bytes() == text.encode()):
                path.unlink(missing_ok=True)
                raise
            conflict = isinstance(error, ChangedMeanwhile)
            if opened and not conflict and reopen(error):
                continue
            how = "To store it over their change" if conflict else "To go on with it"
            command = f'mulligan tasks edit {task.slug} --resume "{path}"'
            advice = f"{error.advice}\nYour edit is kept in {path}\n{how}: {command}"
            raise MulliganError(error.problem, where=error.where, advice=advice.strip()) from None
        path.unlink(missing_ok=True)
        return edited


def editor_command(setting: str, *, windows: bool = os.name == "nt") -> list[str]:
    """The words of a VISUAL or EDITOR setting. On Windows a backslash is part of a path."""
    if not setting.strip():
        return ["notepad" if windows else shutil.which("editor") or shutil.which("nano") or "vi"]
    if shutil.which(setting):  # A path with spaces and no quotes.
        return [setting]
    try:
        words = shlex.split(setting, posix=not windows)
    except ValueError as error:
        raise MulliganError(
            f"the editor {setting} cannot be read: {error}.", advice="Correct VISUAL or EDITOR."
        ) from None
    return [word.strip('"') for word in words] if windows else words


def _open_editor(path: Path, quiet: bool) -> None:
    program, *arguments = editor_command(os.environ.get("VISUAL") or os.environ.get("EDITOR", ""))
    # Windows finds `code.cmd` by the name `code` only through `which`.
    command = [shutil.which(program) or program, *arguments, str(path)]
    try:
        code = subprocess.run(command, stdout=_STDERR if quiet else None, check=False).returncode
    except OSError as error:
        raise MulliganError(
            f'the editor "{program}" did not start: {error.strerror}.',
            advice='Set VISUAL or EDITOR to one that waits, such as "code --wait".',
        ) from None
    if code:
        raise MulliganError(f'the editor "{program}" ended with code {code}. Nothing was stored.')


def _store_edit(store: Store, task: Task, path: Path) -> Task:
    try:
        edited = Task.model_validate(read_json(path))
        found = list(task_problems(edited))
    except ValidationError as error:
        found = problems(error)
    if found:
        raise refusal(found, where=str(path), advice="")
    if same_task(task, edited):
        return task
    siblings = store.tasks.of_conversation(edited.source.conversation) if edited.source else []
    _keep_one_split([edited], [each for each in siblings if each.slug != task.slug], path)
    store.tasks.replace([(task, edited)])
    return edited


def _keep_one_split(new: Sequence[Task], others: Sequence[Task], path: Path) -> None:
    first = {task.source.conversation: task for task in others if task.source}
    found = []
    for task in new:
        sibling = first.setdefault(task.source.conversation, task) if task.source else task
        if sibling.split != task.split:
            found.append(
                f"{task.slug} is in the split {task.split}, but {sibling.slug}, "
                f"from the same conversation, is in {sibling.split}"
            )
    if found:
        advice = "A conversation's tasks share a split. Move them together with `tasks import`."
        raise refusal(found, where=str(path), advice=advice)
