"""`workspace.tools`."""

from mulligan.workspace.home import Home


class Tools:
    def __init__(self, home: Home) -> None:
        self._home = home
