"""`workspace.tasks`."""

from mulligan.workspace.home import Home


class Tasks:
    def __init__(self, home: Home) -> None:
        self._home = home
