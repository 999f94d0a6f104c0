"""`workspace.diagnose`."""

from mulligan.workspace.home import Home


class Diagnoses:
    def __init__(self, home: Home) -> None:
        self._home = home
