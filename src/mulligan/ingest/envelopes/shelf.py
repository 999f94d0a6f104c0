"""Where a reader keeps rows until the end of their file, which may not fit in memory."""

import os
import pickle
from array import array
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import Generic, TypeVar

T = TypeVar("T")

_IN_MEMORY = 8 * 2**20


class Shelf(Generic[T]):
    """Lists by key, in the order that the keys came. It unpickles only what it pickled itself."""

    def __init__(self) -> None:
        self._file: SpooledTemporaryFile[bytes] | None = None
        self._offsets: dict[str, array[int]] = {}

    def add(self, key: str, value: T) -> None:
        self._file = self._file or SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self._offsets.setdefault(key, array("q")).append(self._file.seek(0, os.SEEK_END))
        self._file.write(pickle.dumps(value))

    def __contains__(self, key: object) -> bool:
        return key in self._offsets

    def __iter__(self) -> Iterator[str]:
        return iter(self._offsets)

    def __getitem__(self, key: str) -> list[T]:
        values = []
        for offset in self._offsets[key]:
            assert self._file is not None
            self._file.seek(offset)
            values.append(pickle.load(self._file))
        return values

    def clear(self) -> None:
        if self._file:
            self._file.close()
        self._file, self._offsets = None, {}
