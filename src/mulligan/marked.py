"""`@mulligan.tool`, and the seam through which a marked function's calls are seen or answered."""

import functools
import inspect
import re
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast, overload

from mulligan.core.errors import MulliganError

if TYPE_CHECKING:
    from mulligan.core.tools import ToolKind

Function = TypeVar("Function", bound=Callable[..., Any])

# What frameworks hand to a tool beside the model's arguments. Told by name, to import none of them.
_CONTEXT_ANNOTATION = re.compile(
    r"\b(RunContext(Wrapper)?|ToolContext|ToolRuntime|RunnableConfig"
    r"|Injected(ToolArg|ToolCallId|State|Store))\b"
)
_CONTEXT_CLASS = re.compile(
    r"(pydantic_ai|agents|langchain\w*|langgraph|google\.adk|mcp|fastmcp|llama_index)\.[\w.]*"
    r"(Context|ContextWrapper|ToolRuntime|CallbackManager\w*)"
)


@dataclass(frozen=True, slots=True)
class MarkedCall:
    """One call of a marked function."""

    tool: str
    kind: "ToolKind | None"
    arguments: dict[str, Any]
    """The caller's own objects by name, without `self` or a framework's context."""


class Interceptor(Protocol):
    """Stands between a marked function and its caller. The body runs only if `run` is called."""

    def call(self, call: MarkedCall, run: Callable[[], Any]) -> Any: ...

    async def acall(self, call: MarkedCall, run: Callable[[], Awaitable[Any]]) -> Any: ...


interceptor: ContextVar[Interceptor | None] = ContextVar("mulligan_interceptor", default=None)


@overload
def tool(
    function: Function, /, *, name: str | None = None, kind: "ToolKind | None" = None
) -> Function: ...
@overload
def tool(
    *, name: str | None = None, kind: "ToolKind | None" = None
) -> Callable[[Function], Function]: ...
def tool(
    function: Any = None, /, *, name: str | None = None, kind: "ToolKind | None" = None
) -> Any:
    """Mark a function as one of the agent's tools, so that a recording holds its calls.

    `name` is what the model calls it, if not the function's name. `kind` is "read", "write" or
    "reply". Put a framework's own decorator above this one.
    """
    if kind not in (None, "read", "write", "reply"):
        raise MulliganError(
            f"{kind!r} is not a kind of tool.",
            where="@mulligan.tool",
            advice='Use "read", "write" or "reply".',
        )
    if function is None:
        return functools.partial(tool, name=name, kind=kind)
    if isinstance(function, staticmethod | classmethod):
        return type(function)(tool(function.__func__, name=name, kind=kind))
    plain = function.func if isinstance(function, functools.partial) else function
    if not inspect.isroutine(plain):
        raise MulliganError(
            f"this marks a function, and was given a {type(function).__name__}.",
            where="@mulligan.tool",
            advice="Put it directly above `def`, below any other decorator. Give a name as name=….",
        )
    return _marked(function, name or plain.__name__, kind)


def _marked(function: Function, name: str, kind: "ToolKind | None") -> Function:
    signature = inspect.signature(function)
    hidden = _hidden_parameters(signature)

    def described(args: tuple[Any, ...], kwargs: dict[str, Any]) -> MarkedCall:
        return MarkedCall(name, kind, _named_arguments(signature, hidden, args, kwargs))

    @functools.wraps(function)
    def marked(*args: Any, **kwargs: Any) -> Any:
        if (current := interceptor.get()) is None:
            return function(*args, **kwargs)
        return current.call(described(args, kwargs), lambda: function(*args, **kwargs))

    @functools.wraps(function)
    async def marked_async(*args: Any, **kwargs: Any) -> Any:
        if (current := interceptor.get()) is None:
            return await function(*args, **kwargs)
        return await current.acall(described(args, kwargs), lambda: function(*args, **kwargs))

    return cast(Function, marked_async if inspect.iscoroutinefunction(function) else marked)


def _hidden_parameters(signature: inspect.Signature) -> set[str]:
    receiver = {*list(signature.parameters)[:1]} & {"self", "cls"}
    return receiver | {
        name
        for name, parameter in signature.parameters.items()
        if _CONTEXT_ANNOTATION.search(str(parameter.annotation))
    }


def _named_arguments(
    signature: inspect.Signature, hidden: set[str], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
    try:
        given = signature.bind(*args, **kwargs).arguments
    except TypeError:  # A wrong call is still a call, and the function raises its own error.
        given = dict(zip(signature.parameters, args, strict=False)) | kwargs
    else:
        for name, parameter in signature.parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                given.update(given.pop(name, {}))
    return {
        name: value
        for name, value in given.items()
        if name not in hidden and not _is_context(value)
    }


def _is_context(value: Any) -> bool:
    return any(
        _CONTEXT_CLASS.fullmatch(f"{base.__module__}.{base.__name__}")
        for base in type(value).__mro__
    )
