"""`workspace.modes`."""

from mulligan.workspace.home import Home


class Modes:
    def __init__(self, home: Home) -> None:
        self._home = home
