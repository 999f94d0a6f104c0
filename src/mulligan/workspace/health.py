"""The workspace's own methods: health."""

from mulligan.workspace.home import Home


class Health(Home):
    pass
