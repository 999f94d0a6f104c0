"""Telling the tour, and running its commands as they would be typed."""

import os
import shlex
import subprocess
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from textwrap import fill

from mulligan.core.errors import MulliganError
from mulligan.core.trial import Trial
from mulligan.demo.folder import (
    trial_files,
)
from mulligan.files import read_json


@dataclass
class Narrator:
    run_command: Callable[[list[str]], int]
    """Runs one `mulligan` command, and gives its exit code."""
    say: Callable[[str, str], None]
    """Prints a text in a style."""
    commands: list[str] = field(default_factory=list, init=False)

    def trials(self, benchmark: str, names: Iterable[str], run: str, *more: str) -> list[Trial]:
        agents = [word for agent in names for word in ("--agent", agent)]
        # One trial at a time keeps their order. Failed trials exit 1, and errors 3.
        arguments = ("evals", "run", benchmark, *more, *agents, "--concurrency", "1", "--out", run)
        self.run(*arguments, codes=(0, 1, 3))
        return [Trial.model_validate(read_json(path)) for path in trial_files(run)]

    def run(self, *arguments: str, codes: tuple[int, ...] = (0,)) -> None:
        command = typed("mulligan", *arguments)
        self.commands.append(command)
        self.say(f"\n$ {command}", "bold")
        if (code := self.run_command(list(arguments))) not in codes:
            raise MulliganError(f"the demo stopped, as this exited with {code}: {command}")

    def chapter(self, title: str, text: str) -> None:
        self.say(f"\n== {title} ==", "bold cyan")
        self.tell(text)

    def tell(self, text: str) -> None:
        self.say(fill(text, 96, replace_whitespace=False, break_on_hyphens=False), "cyan")


def typed(*words: str) -> str:
    """A command as it would be typed into this system's shell."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
