"""`workspace.evals`."""

from mulligan.workspace.home import Home


class Evals:
    def __init__(self, home: Home) -> None:
        self._home = home
