"""`workspace.annotators`."""

from mulligan.workspace.home import Home


class Annotators:
    def __init__(self, home: Home) -> None:
        self._home = home
