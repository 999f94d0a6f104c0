"""The application: one method a command, one file a noun. Every door calls it, and nothing else.

A noun is loaded when it is first used, so that no command pays for another's libraries.
"""

from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

from mulligan.settings import Settings as Settings
from mulligan.workspace.annotation import Annotation
from mulligan.workspace.health import Health
from mulligan.workspace.logs import Logs
from mulligan.workspace.review import Reviews
from mulligan.workspace.status import Watching

if TYPE_CHECKING:
    from mulligan.workspace.annotators import Annotators
    from mulligan.workspace.conversations import Conversations
    from mulligan.workspace.diagnose import Diagnoses
    from mulligan.workspace.evals import Evals
    from mulligan.workspace.findings import Findings
    from mulligan.workspace.labels import Labels
    from mulligan.workspace.logs.uploads import Uploads
    from mulligan.workspace.modes import Modes
    from mulligan.workspace.rules import Rules
    from mulligan.workspace.sign_ins import SignIns
    from mulligan.workspace.tasks import Tasks
    from mulligan.workspace.tasks.corrections import Correcting
    from mulligan.workspace.tools import Tools


def _noun(module: str, name: str) -> Any:
    return cached_property(lambda home: getattr(import_module(f"{__name__}.{module}"), name)(home))


class Workspace(Logs, Reviews, Annotation, Watching, Health):
    """A folder of conversations, findings, failure modes, tasks and runs, with its settings."""

    conversations: "Conversations" = _noun("conversations", "Conversations")
    uploads: "Uploads" = _noun("logs.uploads", "Uploads")
    tools: "Tools" = _noun("tools", "Tools")
    findings: "Findings" = _noun("findings", "Findings")
    corrections: "Correcting" = _noun("tasks.corrections", "Correcting")
    modes: "Modes" = _noun("modes", "Modes")
    rules: "Rules" = _noun("rules", "Rules")
    labels: "Labels" = _noun("labels", "Labels")
    annotators: "Annotators" = _noun("annotators", "Annotators")
    tasks: "Tasks" = _noun("tasks", "Tasks")
    evals: "Evals" = _noun("evals", "Evals")
    diagnose: "Diagnoses" = _noun("diagnose", "Diagnoses")
    sign_ins: "SignIns" = _noun("sign_ins", "SignIns")
