"""`workspace.findings`."""

from mulligan.workspace.home import Home


class Findings:
    def __init__(self, home: Home) -> None:
        self._home = home
