"""Validated answers on disk, one file each, so that processes need no lock to share them."""

import asyncio
from contextlib import suppress
from pathlib import Path

from mulligan.core.errors import MulliganError
from mulligan.files import write_text


class Cache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, key: str) -> str | None:
        try:
            return self._path(key).read_text(encoding="utf-8")
        except (OSError, UnicodeDecodeError):
            return None

    async def put(self, key: str, answer: str) -> None:
        # A full or read-only disk must not lose an answer that has been paid for.
        with suppress(MulliganError):
            await asyncio.to_thread(write_text, self._path(key), answer)

    def _path(self, key: str) -> Path:
        return self._folder / key[:2] / f"{key[2:]}.json"
