"""Loading the user's own code, named as `module:name`."""

import gc
import importlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import Any

from mulligan.core.errors import MulliganError, describe, suggest

loaded: set[str] = set()
"""The user's modules that this process has imported, or tried to."""


def exit_quickly() -> None:
    """Taking the libraries apart at exit is slow. Only a user's code may need it, for a file."""
    if not loaded:
        gc.freeze()


@contextmanager
def in_worker() -> Iterator[None]:
    """Around loading again, in a worker, what the command itself has loaded."""
    try:
        yield
    except MulliganError as error:
        raise MulliganError(
            f"in a worker, {error.problem}",
            where=error.where,
            advice="Install your module on every worker, or do without workers.",
            code="not_on_worker",
        ) from None


def load_plugin(import_path: str) -> Any:
    """The object that `module:name` names. The current folder is searched first."""
    written, _, name = import_path.rpartition(":")  # A path may have a drive, with a colon.
    if not written or not name or {"/", "\\"} & set(name):
        raise MulliganError(f'"{import_path}" is not of the form module:name.')
    module_name = _module_name(written, import_path)
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, here)
    importlib.invalidate_caches()
    loaded.add(module_name)
    try:
        module = importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        raise MulliganError(
            f"it cannot be imported: {describe(error)}",
            where=import_path,
            advice=f'Check that this works from this folder: python -c "import {module_name}"',
        ) from error
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        names = [key for key, value in vars(module).items() if callable(value) and key[0] != "_"]
        raise MulliganError(
            f'{module_name} has no "{name}".', where=import_path, advice=suggest(name, names)
        ) from None


def module_of(import_path: str) -> str:
    """The name under which `load_plugin` imports its module."""
    return _module_name(import_path.rpartition(":")[0], import_path)


def _module_name(written: str, import_path: str) -> str:
    """A module may be written as its file's path, the way any shell completes it."""
    path = written.removesuffix(".py").replace("\\", "/")
    if "/" not in path:
        return path
    file = Path(os.path.normpath(Path.cwd() / path))
    if not file.is_relative_to(Path.cwd()):
        raise MulliganError(
            "this file is outside the current folder.",
            where=import_path,
            advice=f"Put its folder on PYTHONPATH, and name the module as {file.name}.",
        )
    return ".".join(file.relative_to(Path.cwd()).parts)
