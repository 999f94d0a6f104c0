"""Deleting conversations and tasks from the store and from the workspace's files."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from mulligan.core.data import Data
from mulligan.core.errors import MulliganError
from mulligan.core.jsontext import dumps, loads
from mulligan.core.task import Task
from mulligan.evals.benchmark.file import save_benchmark
from mulligan.evals.benchmark.sharing import whole_tasks
from mulligan.evals.run.folder import SEARCH
from mulligan.files import file_error, read_json
from mulligan.ingest.recorder.writer import MARK
from mulligan.models.batch.ledger import LEDGER
from mulligan.models.cache import forget_worded_answers
from mulligan.store import Store
from mulligan.store.bookmarks import BATCH_FOLDERS
from mulligan.store.erasure.echoes import Loans
from mulligan.workspace.home import Home


class Holders(Data):
    """The files that still hold what was deleted. They are the user's to remove."""

    runs: list[Path]
    benchmarks: list[Path]
    purged: bool
    """False if another process kept deleted bytes in the database's files."""


class DeletedConversations(Holders):
    deleted: list[str]
    earlier: list[str]
    """Those of them that were deleted before. The files that they came from are not known."""
    tasks: list[str]
    """The tasks that still hold their data."""
    logs: list[Path]
    """The recorder's, and those that they were imported from."""
    edits: list[Path]
    """Edits that could not be stored, and were kept."""
    batches: list[Path]
    """The folders of batch files, any of which may hold them."""
    changed_modes: list[str]
    changed_corrections: list[str]
    """The other conversations whose corrections had their words."""
    changed_tasks: list[str]
    """Those that had borrowed lookups from them, or derived results."""
    cached_answers: int


class DeletedTask(Holders):
    deleted: str
    variants: list[str]
    """They are copies of it, and went with it."""


def erase_conversations(home: Home, names: Iterable[str]) -> DeletedConversations:
    store = home.store
    ids = [*dict.fromkeys(_whole_id(store, name) for name in names)]
    stored = list(filter(None, map(store.conversations.with_whole_id, ids)))
    earlier = sorted(store.eraser.ids_among(ids))
    findings = [
        each.id
        for one in stored
        for each in store.findings.listed(conversation=one.id, dismissed=True)
    ]
    exports = _exports(store, store.tasks.stamps())
    answers = 0

    def holds(task: Task) -> bool:
        return not task.conversations.isdisjoint(ids)

    def clear_files(loans: Loans) -> None:
        nonlocal answers
        answers = forget_worded_answers(home.path)
        _rewrite_copies(home, lambda tasks: [t for t in map(loans.recalled, tasks) if not holds(t)])
        _remove(path for id in findings for path in _kept_edits(home, f"correction-{id}"))

    cleared = store.eraser.erase(ids, clear_files)
    return DeletedConversations(
        deleted=ids,
        earlier=earlier,
        tasks=[task.slug for task in store.tasks if holds(task)],
        logs=_logs(home, ids, {Path(each.source) for each in stored if each.source}),
        edits=[path for path in sorted(home.path.glob("edits/*")) if _names_any(path, ids)],
        batches=[
            path
            for path in map(Path, store.bookmarks.get(BATCH_FOLDERS) or [])
            if (path / LEDGER).exists()
        ],
        changed_modes=cleared.modes,
        changed_corrections=cleared.corrections,
        changed_tasks=cleared.tasks,
        cached_answers=answers,
        runs=_runs(home, holds),
        benchmarks=[path for path in exports if _may_hold(path, holds)],
        purged=store.eraser.purge(),
    )


def erase_task(home: Home, slug: str) -> DeletedTask:
    store = home.store
    task = store.tasks.get(slug)
    variants = [each.slug for each in store.tasks if each.variant and each.variant.of == slug]
    doomed = [*variants, slug]
    exports = _exports(store, doomed)

    def is_it(other: Task) -> bool:
        of = other.variant or other.hidden
        return not other.is_gravestone and slug in (other.slug, of and of.of)

    if store.eraser.ids_among(task.conversations):  # It may have been judged since.
        forget_worded_answers(home.path)
    _rewrite_copies(home, lambda tasks: [each for each in tasks if not is_it(each)])
    others = store.tasks.stamps().keys() - doomed
    for each in doomed:
        # A file's name has only the start of a long slug, which another task may share.
        edits = _kept_edits(home, each)
        _remove(path for path in edits if _names_any(path, doomed) or not _names_any(path, others))
        store.eraser.erase_task(each)
    return DeletedTask(
        deleted=slug,
        variants=variants,
        runs=_runs(home, is_it),
        benchmarks=[path for path in exports if _may_hold(path, is_it)],
        purged=store.eraser.purge(),
    )


def _whole_id(store: Store, name: str) -> str:
    """An id that was deleted before must not be taken for the start of another customer's."""
    if (
        store.conversations.with_whole_id(name)
        or store.eraser.ids_among([name])
        or store.eraser.awaits_assembly(name)
        or store.tasks.of_conversation(name)
    ):
        return name
    return store.conversations.get(name).id


def _exports(store: Store, slugs: Iterable[str]) -> list[Path]:
    files = {file for slug in slugs for file in store.tasks.history(slug).files}
    return sorted({*map(Path, filter(None, files)), *Path.cwd().glob("*.benchmark.json")})


def _tasks_in(path: Path) -> list[Task] | None:
    try:
        tasks, broken = whole_tasks(read_json(path))
    except (MulliganError, ValueError):
        return None
    return None if broken else tasks


def _may_hold(path: Path, wanted: Callable[[Task], bool]) -> bool:
    """A file that cannot be read may hold anything."""
    return path.is_file() and ((tasks := _tasks_in(path)) is None or any(map(wanted, tasks)))


def _runs(home: Home, wanted: Callable[[Task], bool]) -> list[Path]:
    """Of those that the pages would list. A search is named whole, for its proposals' sake."""
    plans = {*home.path.glob("runs/**/run.json"), *Path.cwd().glob("*/run.json")}
    runs = (plan.parent for plan in plans if _may_hold(plan.parent / "tasks.json", wanted))
    searches = set(home.path.glob(f"runs/{SEARCH}*"))
    return sorted({run.parent if run.parent in searches else run for run in runs})


def _rewrite_copies(home: Home, change: Callable[[list[Task]], list[Task]]) -> None:
    """The benchmarks that Mulligan keeps for itself: replaced ones, and those of diagnoses."""
    for path in (*home.path.glob("replaced/*.json"), *home.path.glob("derived/*.json")):
        if (tasks := _tasks_in(path)) and (left := change(tasks)) != tasks:
            if left:
                save_benchmark(path, left)
            else:
                _remove([path])


def _kept_edits(home: Home, name: str) -> Iterator[Path]:
    its = re.compile(rf"{re.escape(name[:40])}-[0-9a-f]{{6}}\.json")
    return (path for path in home.path.glob("edits/*") if its.fullmatch(path.name))


def _remove(paths: Iterable[Path]) -> None:
    for path in list(paths):
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise file_error(error, path) from None


def _logs(home: Home, ids: Collection[str], sources: set[Path]) -> list[Path]:
    """The recorder may have gone on in other files, in the workspace or beside an imported one."""
    sources = {path.absolute() for path in sources if path.is_file()}
    folders = {home.path / "recordings", *(path.parent for path in sources)}
    beside = {path for folder in folders for path in folder.glob("*.jsonl")} - sources
    return sorted(sources | {path for path in beside if _records_any(path, ids)})


_HEAD = re.compile(rf'\{{"{MARK}": ?\d+, ?"conversation": ?("(?:[^"\\]|\\.)*")')


def _records_any(path: Path, ids: Collection[str]) -> bool:
    try:
        with path.open(encoding="utf-8", errors="replace") as lines:
            if MARK not in lines.read(len(MARK) + 2):
                return False
            lines.seek(0)
            return any(loads(head[1]) in ids for head in filter(None, map(_HEAD.match, lines)))
    except (OSError, ValueError):
        return True


def _names_any(path: Path, ids: Collection[str]) -> bool:
    text = path.read_text(encoding="utf-8", errors="replace")
    return any(dumps(id) in text for id in ids)
