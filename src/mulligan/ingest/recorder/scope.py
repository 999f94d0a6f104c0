"""Which conversation the running code belongs to, and the recording of its marked functions."""

import json
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from mulligan.core.errors import describe
from mulligan.ingest.recorder.trimming import snapshot, with_media_emptied
from mulligan.ingest.recorder.writer import Fields, Journal, stamp
from mulligan.marked import Interceptor, MarkedCall, interceptor


@dataclass(eq=False)
class Scope:
    """The inside of one `with` block, or of one tool call in it."""

    journal: Journal
    outer: Interceptor | None
    parent: str | None = None
    """The id of the tool call that is running."""
    left: bool = False

    def call(self, call: MarkedCall, run: Callable[[], Any]) -> Any:
        answering = self._answering()
        with self._noting(call) as returned:
            returned.append(answering.call(call, run) if answering else run())
        return returned[0]

    async def acall(self, call: MarkedCall, run: Callable[[], Awaitable[Any]]) -> Any:
        answering = self._answering()
        with self._noting(call) as returned:
            returned.append(await (answering.acall(call, run) if answering else run()))
        return returned[0]

    def _answering(self) -> Interceptor | None:
        """Whoever answers calls around the recording, as a replay does, must go on doing so."""
        outer = self.outer
        while isinstance(outer, Scope):
            outer = outer.outer
        return outer

    @contextmanager
    def _noting(self, call: MarkedCall) -> Iterator[list[Any]]:
        head = stamp("tool", self.parent) | {"tool": call.tool, "kind": call.kind}
        arguments = {name: self._snapshot(call, value) for name, value in call.arguments.items()}
        token = interceptor.set(Scope(self.journal, self, head["id"]))
        returned: list[Any] = []
        result = None  # As it stays for a call that is cancelled.
        try:
            yield returned
            result = self._snapshot(call, returned[0])
        except Exception as error:
            head["error"] = True
            with self.journal.guard("a tool's exception could not be recorded"):
                result = snapshot(describe(error))
            raise
        finally:
            with suppress(ValueError):  # A forgotten coroutine is closed from another context.
                interceptor.reset(token)
            with self.journal.guard("a tool call could not be recorded"):
                size = sum(len(text or "") for text in (result, *arguments.values()))
                self.journal.write(head, lambda: _tool_fields(arguments, result), size)

    def _snapshot(self, call: MarkedCall, value: Any) -> str | None:
        try:
            return snapshot(value)
        except Exception:
            detail = f"{type(value).__name__} in a call of {call.tool}"
            self.journal.drop("a value has no JSON form", detail)
            return None


def _tool_fields(arguments: dict[str, str | None], result: str | None) -> Fields:
    named = {name: json.loads(text) for name, text in arguments.items() if text is not None}
    fields = {"arguments": with_media_emptied(named)}
    return fields if result is None else fields | {"result": with_media_emptied(json.loads(result))}


def current_scope() -> Scope | None:
    current = interceptor.get()
    return current if isinstance(current, Scope) else None


def enter(journal: Journal) -> None:
    outer = current_scope()
    same = outer is not None and outer.journal.conversation == journal.conversation
    interceptor.set(Scope(journal, interceptor.get(), outer.parent if outer and same else None))


def leave(journal: Journal) -> None:
    """Generators leave their blocks in any order and from any context, so tokens would not do."""
    scope = current = interceptor.get()
    while isinstance(scope, Scope) and (scope.journal is not journal or scope.left):
        scope = scope.outer
    if not isinstance(scope, Scope):
        return
    scope.left = True
    while isinstance(current, Scope) and current.left:
        current = current.outer
    interceptor.set(current)
