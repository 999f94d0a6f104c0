"""The demo's own folder, kept apart from the user's workspace and files."""

import os
from collections.abc import Collection, Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path

from mulligan.core.errors import MulliganError
from mulligan.files import file_error, write_text
from mulligan.settings import workspace
from mulligan.store import STORE_FILE, open_store

LOG = "production.jsonl"
BENCHMARK = "shop.benchmark.json"
RUN = ".mulligan/runs/demo"
_MARKER = ".mulligan-demo"
_ADVICE = "Nothing was changed. Give the demo a new folder with --dir."


def own_variables() -> list[str]:
    """The environment variables that would point a command away from the demo's workspace."""
    return sorted(name for name in os.environ if name.startswith("MULLIGAN_"))


@contextmanager
def working_in(folder: Path, conversations: Collection[str]) -> Iterator[None]:
    """Work in `folder`, cleared of the last demo, whose store may hold only `conversations`."""
    hidden = {name: os.environ.pop(name) for name in own_variables()}
    try:
        _claim(folder)
        with chdir(folder):
            _clear(folder, conversations)
            yield
    finally:
        os.environ.update(hidden)


def trial_files() -> list[Path]:
    return sorted(Path(RUN, "trials").glob("*mulligan.demo.agents*.json"))


def _claim(folder: Path) -> None:
    try:
        if (folder / _MARKER).is_file():
            return
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            problem = "this is already in use, and not by the demo."
            raise MulliganError(problem, where=str(folder), advice=_ADVICE)
    except OSError as error:
        raise file_error(error, folder) from None
    write_text(folder / _MARKER, "`mulligan demo` made this folder, and starts afresh in it.")


def _clear(folder: Path, conversations: Collection[str]) -> None:
    with open_store() as store:
        if any(conversation.id not in conversations for conversation in store.conversations):
            problem = "this workspace now holds conversations of your own."
            raise MulliganError(problem, where=str(folder), advice=_ADVICE)
    store_files = [workspace() / f"{STORE_FILE}{suffix}" for suffix in ("", "-wal", "-shm")]
    run_files = [Path(RUN, "run.json"), Path(RUN, "tasks.json")]
    for path in (Path(LOG), Path(BENCHMARK), *store_files, *run_files, *trial_files()):
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise file_error(error, folder / path) from None
    with suppress(OSError):  # It is missing, or holds somebody's files.
        Path(RUN, "trials").rmdir()
