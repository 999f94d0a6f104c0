"""The one seam in the official OpenAI and Anthropic clients.

Each hands every answered request, after its retries and however it was made, to the method
`_process_response` of its base class. Neither client is imported here.
"""

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from mulligan.ingest.recorder.exchange import copy_exchange
from mulligan.ingest.recorder.scope import current_scope

_ENDPOINTS = {
    "openai._base_client": ("/chat/completions", "/responses"),
    "anthropic._base_client": (
        "/messages",
        *(":rawPredict", ":streamRawPredict"),  # On Vertex AI.
        *("/invoke", "/invoke-with-response-stream"),  # On Bedrock.
    ),
}
_SEAM = "_process_response"


def watch_clients() -> None:
    """Watch the clients that are imported, and the others once they are."""
    for name in _ENDPOINTS:
        module = sys.modules.get(name)
        if module is None and _on_import not in sys.meta_path:
            sys.meta_path.insert(0, _on_import)
        elif module is not None and not getattr(module.__spec__, "_initializing", False):
            _watch(module)


def _watch(module: ModuleType) -> None:
    try:
        for client in (module.SyncAPIClient, module.AsyncAPIClient):
            process = getattr(client, _SEAM)
            if not hasattr(process, "_mulligan_watches"):
                setattr(client, _SEAM, _watching(process, _ENDPOINTS[module.__name__]))
    except Exception:
        if scope := current_scope():
            scope.journal.drop(f"this version of {module.__package__} cannot be recorded")


def _watching(process: Callable[..., Any], endpoints: tuple[str, ...]) -> Callable[..., Any]:
    @functools.wraps(process)
    def watching(*args: Any, **kwargs: Any) -> Any:
        _observe(kwargs, endpoints)
        return process(*args, **kwargs)

    @functools.wraps(process)
    async def watching_async(*args: Any, **kwargs: Any) -> Any:
        _observe(kwargs, endpoints)
        return await process(*args, **kwargs)

    wrapper: Any = watching_async if inspect.iscoroutinefunction(process) else watching
    wrapper._mulligan_watches = True
    return wrapper  # type: ignore[no-any-return]


def _observe(arguments: dict[str, Any], endpoints: tuple[str, ...]) -> None:
    if (scope := current_scope()) is None:
        return
    with scope.journal.guard("a model call could not be recorded"):
        response = arguments["response"]
        request = response.request
        if (
            request.method == "POST"
            and request.url.path.endswith(endpoints)
            and response.is_success
            # Another library may have wrapped the seam, so that it has been wrapped twice.
            and not vars(response).get("_mulligan_copied")
        ):
            response._mulligan_copied = True
            copy_exchange(scope.journal, scope.parent, response)


class _OnImport:
    """An import hook, since frameworks import their client at the first call."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _ENDPOINTS:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            find = getattr(finder, "find_spec", None)
            if finder is not self and find and (spec := find(name, path, target)):
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _ThenWatch(spec)
                return spec  # type: ignore[no-any-return]
        return None


class _ThenWatch:
    """Stands in for a module's loader until the module runs."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._spec.loader = self._loader
        self._loader.exec_module(module)
        _watch(module)


_on_import = _OnImport()
