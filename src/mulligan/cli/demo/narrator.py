"""Telling the tour, and running its commands as they would be typed in the demo's own folder."""

import os
import shlex
import subprocess
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from textwrap import fill

from mulligan.cli.output import say
from mulligan.core.errors import MulliganError
from mulligan.core.trial import Trial
from mulligan.files import read_json, write_text
from mulligan.workspace import Settings, Workspace

HOME = Path(".mulligan")
_MARKER = ".mulligan-demo"
_OWN_TRIALS = "trials/*mulligan.demo.*.json"
_ADVICE = "Nothing was changed. Give the demo a new folder with --dir."


class Narrator:
    def __init__(self, folder: Path, run: Callable[[Sequence[str], Workspace], int]) -> None:
        """`run` runs one command, and gives its exit code."""
        self.folder = folder
        self.workspace = Workspace(folder / HOME, settings=Settings())
        self.commands: list[str] = []
        self._run = run

    def start_afresh(self, conversations: Collection[str], own: Iterable[Path]) -> None:
        """Clear away the last demo: its `own` files and runs, and a store with no others' work."""
        self._claim()
        with self.workspace as last:
            if any(each.id not in conversations for each in last.conversations.list()):
                problem = "this workspace now holds conversations of your own."
                raise MulliganError(problem, where=str(self.folder), advice=_ADVICE)
        for path in (*last.path.glob("mulligan.db*"), *(self.folder / each for each in own)):
            if path.is_dir():
                for file in (path / "run.json", path / "tasks.json", *path.glob(_OWN_TRIALS)):
                    file.unlink(missing_ok=True)
                with suppress(OSError):  # It is missing, or holds somebody's files.
                    (path / "trials").rmdir()
            else:
                path.unlink(missing_ok=True)

    def _claim(self) -> None:
        folder = self.folder
        if (folder / _MARKER).is_file():
            return
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            problem = "this is already in use, and not by the demo."
            raise MulliganError(problem, where=str(folder), advice=_ADVICE)
        write_text(folder / _MARKER, "`mulligan demo` made this folder, and starts afresh in it.")

    def trials(self, benchmark: Path, names: Iterable[str], run: Path, *more: str) -> list[Trial]:
        agents = [word for agent in names for word in ("--agent", agent)]
        # One trial at a time keeps their order. Failed trials exit 1, and errors 3.
        options = [*more, *agents, "--concurrency", "1"]
        self.run("evals", "run", benchmark, *options, "--out", run, codes=(0, 1, 3))
        files = sorted((self.folder / run).glob(_OWN_TRIALS))
        return [Trial.model_validate(read_json(path)) for path in files]

    def run(self, *arguments: str | Path, codes: tuple[int, ...] = (0,)) -> None:
        """A path is told as it is, and taken to be in the demo's folder."""
        told = (each.as_posix() if isinstance(each, Path) else each for each in arguments)
        self.commands.append(command := typed("mulligan", *told))
        say(f"\n$ {command}", "bold")
        words = [str(self.folder / each if isinstance(each, Path) else each) for each in arguments]
        if (code := self._run(words, self.workspace)) not in codes:
            raise MulliganError(f"the demo stopped, as this exited with {code}: {command}")

    def chapter(self, title: str, text: str) -> None:
        say(f"\n== {title} ==", "bold cyan")
        self.tell(text)

    def tell(self, text: str) -> None:
        say(fill(text, 96, replace_whitespace=False, break_on_hyphens=False), "cyan")


def typed(*words: str) -> str:
    """A command as it would be typed into this system's shell."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
