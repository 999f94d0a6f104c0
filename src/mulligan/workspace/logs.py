"""The workspace's own methods: logs."""

from mulligan.workspace.home import Home


class Logs(Home):
    pass
