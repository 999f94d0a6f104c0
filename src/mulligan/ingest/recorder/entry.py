"""`mulligan.record`."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from mulligan.ingest.recorder import scope
from mulligan.ingest.recorder.clients import watch_clients
from mulligan.ingest.recorder.writer import FLUSH_SECONDS, Journal, stamp, writer
from mulligan.settings import default_home


class Recorder:
    """Records the calls made inside its `with` block. It may be entered again, from any thread."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    @property
    def dropped(self) -> int:
        """How many calls, values and outcomes could not be kept. Read it after `flush`."""
        return self._journal.dropped

    def outcome(self, reward: bool | float) -> None:
        """Note how the conversation went: True, False, or a number from 0 to 1."""
        try:
            usable = bool(0 <= reward <= 1)
        except Exception:
            usable = False
        if not usable:
            self._journal.refuse("an outcome is not True, False or a number from 0 to 1")
            return
        with self._journal.guard("an outcome could not be recorded"):
            self._journal.write(stamp("outcome") | {"reward": float(reward)})

    def flush(self, timeout: float = FLUSH_SECONDS) -> bool:
        """Wait for what has been recorded to be written. False if it was not, or not all of it."""
        return writer().flush(timeout) and not self.dropped

    def __enter__(self) -> Self:
        scope.enter(self._journal)
        with self._journal.guard("the recorder could not start"):
            watch_clients()
            writer().start()
        return self

    def __exit__(self, *_: object) -> None:
        scope.leave(self._journal)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        self.__exit__()


def record(
    conversation_id: str,
    path: str | os.PathLike[str] | None = None,
    version: str | None = None,
    tags: Iterable[str] = (),
) -> Recorder:
    """Record the OpenAI and Anthropic calls, and the marked tools' calls, of a `with` block.

    Blocks with one id make one conversation. `path` is a folder, by default the workspace's
    `recordings`, or a `.jsonl` file. `version` is the agent's release. A fault in recording is
    logged and counted, never raised.
    """
    journal = Journal("", Path())
    with journal.guard("mulligan.record was given an unusable argument"):
        journal.path = (default_home() / "recordings" if path is None else Path(path)).expanduser()
        journal.path = journal.path.absolute()
        journal.conversation = "" if conversation_id is None else str(conversation_id)
        journal.version = None if version is None else str(version)
        journal.tags = [tags] if isinstance(tags, str) else [str(tag) for tag in tags or ()]
    return Recorder(journal)
