"""The workspace's own methods: annotation."""

from mulligan.workspace.home import Home


class Annotation(Home):
    pass
