"""The workspace's own methods: review."""

from mulligan.workspace.home import Home


class Reviews(Home):
    pass
