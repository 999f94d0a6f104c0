"""A team's own code, named as `module:name`, as a detector."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from mulligan.core.conversation import Conversation
from mulligan.core.errors import MulliganError, describe
from mulligan.core.findings import FailureMode, Mark
from mulligan.core.tools import Tool
from mulligan.core.wording import shorten
from mulligan.plugins import in_worker, load_plugin
from mulligan.review.detectors import is_hint

_ADVICE = "docs/reference/detectors.md shows how to write a detector."


@dataclass(frozen=True)
class PluginDetector:
    """Runs the team's code, and refuses whatever is not a mark on a real step."""

    name: str
    mode: FailureMode
    hint: bool
    import_path: str
    function: Callable[..., Any]
    takes_tools: bool

    def detect(self, conversation: Conversation, tools: Mapping[str, Tool]) -> list[Mark]:
        where = f"{self.import_path}, on conversation {conversation.id}"
        try:
            given = self.function(conversation, *[tools] * self.takes_tools)
            found = [given] if isinstance(given, Mark | dict | str) else list(given or ())
        except (Exception, SystemExit) as error:
            problem = f"the detector raised {describe(error)}"
            raise MulliganError(problem, where=where, advice=_ADVICE) from error
        return [_checked(each, len(conversation.steps), where) for each in found]

    def __reduce__(self) -> tuple[Any, ...]:
        return _InWorker, (self.name, self.mode, self.import_path)


@dataclass
class _InWorker:
    """Code travels as its import path. It is loaded on first use, when an error can be reported."""

    name: str
    mode: FailureMode
    import_path: str

    @cached_property
    def _loaded(self) -> PluginDetector:
        with in_worker():
            return load_detector(self.import_path)

    def detect(self, conversation: Conversation, tools: Mapping[str, Tool]) -> list[Mark]:
        return self._loaded.detect(conversation, tools)


def load_detector(import_path: str) -> PluginDetector:
    """A detector object or class, or a function of a conversation that yields marks."""
    found = load_plugin(import_path)
    if inspect.isclass(found):
        try:
            found = found()
        except Exception as error:
            problem = f"it cannot be made without arguments: {describe(error)}"
            raise MulliganError(problem, where=import_path, advice=_ADVICE) from error
    function = getattr(found, "detect", found)
    takes_tools = _accepts(function, 2)
    if not (takes_tools or _accepts(function, 1)) or inspect.iscoroutinefunction(function):
        problem = "it is neither a detector nor a plain function of a conversation."
        raise MulliganError(problem, where=import_path, advice=_ADVICE)
    name = str(getattr(found, "name", "")).strip() or import_path.rpartition(":")[2]
    mode = getattr(found, "mode", None)
    if not isinstance(mode, FailureMode):
        title = mode.strip() if isinstance(mode, str) else ""
        title = title or name.replace("_", " ").strip().capitalize() or import_path
        definition = " ".join((inspect.getdoc(found) or "").split())
        mode = FailureMode(name=title, category="Team rules", definition=definition)
    return PluginDetector(name, mode, is_hint(found), import_path, function, takes_tools)


def _accepts(function: Any, arguments: int) -> bool:
    try:
        inspect.signature(function).bind(*range(arguments))
    except (TypeError, ValueError):
        return False
    return True


def _checked(given: Any, steps: int, where: str) -> Mark:
    try:
        pair = isinstance(given, tuple) and len(given) == 2
        mark = Mark.model_validate({"step": given[0], "reason": given[1]} if pair else given)
    except ValueError:
        problem = f"the detector gave {shorten(repr(given))}, not a (step, reason) pair or a mark."
        raise MulliganError(problem, where=where, advice=_ADVICE) from None
    for step in (mark.step, *mark.evidence):
        if not 1 <= step <= steps:
            problem = f"the detector marked step {step}, but the steps are 1 to {steps}."
            raise MulliganError(problem, where=where, advice=_ADVICE)
    return mark
