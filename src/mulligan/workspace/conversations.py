"""`workspace.conversations`."""

from mulligan.workspace.home import Home


class Conversations:
    def __init__(self, home: Home) -> None:
        self._home = home
