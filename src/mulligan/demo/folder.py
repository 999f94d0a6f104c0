"""The demo's own folder, kept apart from the user's workspace and files."""

import os
from collections.abc import Collection, Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path

from mulligan.core.errors import MulliganError
from mulligan.demo.shop.production import RELEASES
from mulligan.files import file_error, write_text
from mulligan.settings import default_home
from mulligan.store import STORE_FILE
from mulligan.workspace.transition import open_store

LOG = "production.jsonl"
BENCHMARK = "shop.benchmark.json"
RUN = ".mulligan/runs/demo"
GUEST_LOG = "guest.jsonl"
GUEST_BENCHMARK = "guest.benchmark.json"
GUEST_RUN = ".mulligan/runs/demo-guest"
WEEKS_LOG = "later-weeks.jsonl"
VARIANTS_BENCHMARK = "variants.benchmark.json"
VARIANTS_RUN = ".mulligan/runs/variants"
RELEASE_RUNS = {version: f".mulligan/runs/release-{version}" for version in RELEASES}
_RUNS = (RUN, GUEST_RUN, VARIANTS_RUN, *RELEASE_RUNS.values())
_FILES = (LOG, BENCHMARK, GUEST_LOG, GUEST_BENCHMARK, WEEKS_LOG, VARIANTS_BENCHMARK)
_MARKER = ".mulligan-demo"
_ADVICE = "Nothing was changed. Give the demo a new folder with --dir."


def own_variables() -> list[str]:
    """The environment variables that would point a command away from the demo's workspace."""
    return sorted(name for name in os.environ if name.startswith("MULLIGAN_"))


@contextmanager
def working_in(folder: Path, conversations: Collection[str]) -> Iterator[None]:
    """Work in `folder`, cleared of the last demo, whose store may hold only `conversations`."""
    _claim(folder)
    with inside(folder):
        _clear(folder, conversations)
        yield


@contextmanager
def inside(folder: Path) -> Iterator[None]:
    """Work in `folder` as it is, with its own workspace."""
    hidden = {name: os.environ.pop(name) for name in own_variables()}
    try:
        with chdir(folder):
            yield
    finally:
        os.environ.update(hidden)


def trial_files(run: str) -> list[Path]:
    return sorted(Path(run, "trials").glob("*mulligan.demo.*.json"))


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
    store_files = [
        default_home() / f"{STORE_FILE}{suffix}" for suffix in ("", "-wal", "-shm", "-turn")
    ]
    files = [*map(Path, _FILES), *store_files]
    for run in _RUNS:
        files += [Path(run, "run.json"), Path(run, "tasks.json"), *trial_files(run)]
    for path in files:
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise file_error(error, folder / path) from None
    for run in _RUNS:
        with suppress(OSError):  # It is missing, or holds somebody's files.
            Path(run, "trials").rmdir()
