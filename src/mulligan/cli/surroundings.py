"""What surrounds any command: its workspace, where its output goes, and being told to stop."""

import errno
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from types import FrameType
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    from mulligan.workspace import Workspace

# Windows reports a closed pipe as an invalid argument.
_READER_LEFT = (errno.EPIPE, errno.EINVAL) if sys.platform == "win32" else (errno.EPIPE,)
_workspace: ContextVar[Callable[[], "Workspace"]] = ContextVar("workspace")


def workspace() -> "Workspace":
    """The workspace of the command at hand."""
    return _workspace.get()()


@contextmanager
def working_in(given: "Workspace | None") -> Iterator[None]:
    """Commands use `given` or else the default one, which is loaded only if they ask for it."""
    with ExitStack() as stack:

        @cache
        def chosen() -> "Workspace":
            from mulligan.workspace import Workspace

            return given or stack.enter_context(Workspace())

        stack.callback(_workspace.reset, _workspace.set(chosen))
        yield


class Outlet:
    """A standard stream whose failure does not stop the work, which may have been paid for."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.fault: OSError | None = None
        """Why output was lost, unless its reader had had enough, as `head` does."""

    def write(self, text: str) -> int:
        self._attempt(self._stream.write, text)
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def _attempt(self, action: Callable[..., object], *arguments: str) -> None:
        try:
            action(*arguments)
        except OSError as error:
            if error.errno not in _READER_LEFT:
                self.fault = error
            # Otherwise Python would try again as it exits, and change the exit code.
            with suppress(OSError), open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), self._stream.fileno())


@contextmanager
def terminating_gently() -> Iterator[threading.Event]:
    """SIGTERM sets the event and acts as Ctrl+C, so that files and workers are cleared up."""
    terminated = threading.Event()

    def interrupt(number: int, frame: FrameType | None) -> None:
        terminated.set()
        handler = signal.getsignal(signal.SIGINT)  # An event loop has its own.
        (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, frame)

    if threading.current_thread() is not threading.main_thread():
        yield terminated
        return
    before = signal.signal(signal.SIGTERM, interrupt)
    try:
        yield terminated
    finally:
        signal.signal(signal.SIGTERM, before)
