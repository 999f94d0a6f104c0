"""The application: one method a command, one file a noun. Every door calls it, and nothing else.

A noun is loaded when it is first used, so that no command pays for another's libraries.
"""

from functools import cached_property
from typing import TYPE_CHECKING

from mulligan.settings import Settings as Settings
from mulligan.workspace.annotation import Annotation
from mulligan.workspace.health import Health
from mulligan.workspace.logs import Logs
from mulligan.workspace.review import Reviews

if TYPE_CHECKING:
    from mulligan.workspace.annotators import Annotators
    from mulligan.workspace.conversations import Conversations
    from mulligan.workspace.diagnose import Diagnoses
    from mulligan.workspace.evals import Evals
    from mulligan.workspace.findings import Findings
    from mulligan.workspace.labels import Labels
    from mulligan.workspace.modes import Modes
    from mulligan.workspace.tasks import Tasks
    from mulligan.workspace.tools import Tools


class Workspace(Logs, Reviews, Annotation, Health):
    """A folder of conversations, findings, failure modes, tasks and runs, with its settings."""

    @cached_property
    def conversations(self) -> "Conversations":
        from mulligan.workspace.conversations import Conversations

        return Conversations(self)

    @cached_property
    def tools(self) -> "Tools":
        from mulligan.workspace.tools import Tools

        return Tools(self)

    @cached_property
    def findings(self) -> "Findings":
        from mulligan.workspace.findings import Findings

        return Findings(self)

    @cached_property
    def modes(self) -> "Modes":
        from mulligan.workspace.modes import Modes

        return Modes(self)

    @cached_property
    def labels(self) -> "Labels":
        from mulligan.workspace.labels import Labels

        return Labels(self)

    @cached_property
    def annotators(self) -> "Annotators":
        from mulligan.workspace.annotators import Annotators

        return Annotators(self)

    @cached_property
    def tasks(self) -> "Tasks":
        from mulligan.workspace.tasks import Tasks

        return Tasks(self)

    @cached_property
    def evals(self) -> "Evals":
        from mulligan.workspace.evals import Evals

        return Evals(self)

    @cached_property
    def diagnose(self) -> "Diagnoses":
        from mulligan.workspace.diagnose import Diagnoses

        return Diagnoses(self)
