"""`workspace.labels`."""

from mulligan.workspace.home import Home


class Labels:
    def __init__(self, home: Home) -> None:
        self._home = home
