"""Loading the user's own code, named as `module:name`."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import Any

from mulligan.core.errors import MulliganError, describe, suggest


@contextmanager
def in_worker() -> Iterator[None]:
    """Around loading again, in a worker, what the command itself has loaded."""
    try:
        yield
    except MulliganError as error:
        raise MulliganError(
            f"in a worker, {error.problem}",
            where=error.where,
            advice="Install your module on every worker, or leave out --workers and --cluster.",
        ) from None


def load_plugin(reference: str) -> Any:
    """The object that `module:name` names. The current folder is searched first."""
    module_name, _, name = reference.partition(":")
    if not module_name or not name:
        raise MulliganError(f'"{reference}" is not of the form module:name.')
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, here)
    importlib.invalidate_caches()
    try:
        module = importlib.import_module(module_name.removesuffix(".py").replace("/", "."))
    except (Exception, SystemExit) as error:
        raise MulliganError(
            f"it cannot be imported: {describe(error)}",
            where=reference,
            advice=f'Check that this works from this folder: python -c "import {module_name}"',
        ) from error
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        names = [key for key, value in vars(module).items() if callable(value) and key[0] != "_"]
        raise MulliganError(
            f'{module_name} has no "{name}".', where=reference, advice=suggest(name, names)
        ) from None
