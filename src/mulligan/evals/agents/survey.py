"""What a function agent is made of, found without calling it: its tools' routes and its files."""

import ast
import dis
import gc
import hashlib
import inspect
import sys
import sysconfig
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from mulligan import marked
from mulligan.core.errors import MulliganError
from mulligan.core.jsontext import digest
from mulligan.core.task import Task

_MOST_OBJECTS = 500_000


@dataclass(frozen=True)
class Survey:
    marked: list[str]
    mcp_tools: list[str] | None
    uses_stand_in: bool
    fingerprint: str

    def check(self, name: str, tasks: Sequence[Task]) -> None:
        """Refuse an agent with which a real write or reply would run."""
        if not (self.marked or self.uses_stand_in):
            return
        acting = {tool.name for task in tasks for tool in task.tools if tool.kind != "read"}
        declare = "list it on the agent's function: FUNCTION.mcp_tools = [...]"
        if loose := sorted(acting - {*self.marked, *(self.mcp_tools or ())}):
            raise MulliganError(
                "these write or reply tools are neither marked nor sent to the MCP stand-in, so "
                f"the real ones would run: {', '.join(loose)}.",
                where=name,
                advice="Mark each with @mulligan.tool, or call it at toolbox.mcp_url and "
                + declare,
            )
        if self.uses_stand_in and self.mcp_tools is None:
            raise MulliganError(
                "it uses toolbox.mcp_url, but does not say for which tools.",
                where=name,
                advice=f"For each one, {declare}",
            )


def survey(name: str, function: Any, *, own_process: bool) -> Survey:
    """In a process of the agent's own, every file of the user's that is loaded is the agent's."""
    declared = getattr(function, "mcp_tools", None)
    if declared is not None and not (
        isinstance(declared, list | tuple | set | frozenset)
        and all(isinstance(tool, str) for tool in declared)
    ):
        raise MulliganError("mcp_tools must be a list of tools' names.", where=name)
    walk = _Walk(function)
    if own_process:
        loaded = map(_file_of, list(sys.modules.values()))
        walk.files.update(file for file in loaded if walk.is_own(file))
    hashes = []
    for file in walk.files:
        with suppress(OSError):
            hashes.append(hashlib.sha256(Path(file).read_bytes()).hexdigest())
    return Survey(
        marked=sorted(walk.marked),
        mcp_tools=None if declared is None else sorted(declared),
        uses_stand_in=walk.uses_stand_in or declared is not None,
        fingerprint=digest(name, sorted(hashes)),
    )


class _Walk:
    """Follows what the function refers to, so that another agent's tools are not taken for its."""

    def __init__(self, function: Any) -> None:
        self.marked: set[str] = set()
        self.files: set[str] = set()
        self.uses_stand_in = False
        # The agent's own package may be an installed one.
        package = str(getattr(function, "__module__", "")).partition(".")[0]
        top = sys.modules.get(package) if package not in sys.stdlib_module_names else None
        self._home = tuple(filter(None, [*getattr(top, "__path__", ()), _file_of(top)]))
        seen, waiting = {id(function): function}, [function]
        for value in waiting:
            for inner in self._inside(value):
                if id(inner) not in seen and gc.is_tracked(inner) and len(seen) < _MOST_OBJECTS:
                    seen[id(inner)] = inner
                    waiting.append(inner)

    def is_own(self, file: str) -> bool:
        return bool(file) and (file.startswith(self._home) or not _is_library(file))

    def _inside(self, value: Any) -> Iterable[Any]:
        kind = type(value)
        if kind is FunctionType:
            return self._used_by(value)
        if issubclass(kind, ModuleType):
            own = self.is_own(_file_of(value))
            return [v for key, v in vars(value).items() if key[:2] != "__"] if own else ()
        if issubclass(kind, type):
            own = self.is_own(_file_of(sys.modules.get(str(value.__module__))))
            return [*vars(value).values(), *value.__bases__] if own else ()
        if kind is FrameType or (
            kind is dict and ("__builtins__" in value or value is sys.modules)
        ):
            return ()
        return gc.get_referents(value)

    def _used_by(self, function: FunctionType) -> Iterator[Any]:
        if name := vars(function).get(marked.TOOL_NAME):
            self.marked.add(name)
            self.files.add(
                getattr(inspect.unwrap(function), "__globals__", {}).get("__file__") or ""
            )
            return
        yield from (function.__closure__, function.__defaults__, function.__kwdefaults__)
        yield vars(function)
        if not self.is_own(function.__code__.co_filename):
            return
        self.files.add(function.__code__.co_filename)
        scope = function.__globals__
        names: set[str] = set()
        for code in _nested(function.__code__):
            self.uses_stand_in |= "mcp_url" in code.co_names and _reads_toolbox_url(code)
            names.update(code.co_names)
        used = [value for name, value in list(scope.items()) if {name, "globals"} & names]
        with suppress(OSError, SyntaxError, TypeError):
            source = textwrap.dedent(inspect.getsource(function.__code__))
            aliases = {name for name, value in scope.items() if value is marked.tool}
            used += self._read(ast.parse(source), aliases, scope.get("__package__") or "")
        for value in used:
            yield from self._named_parts(value, names)

    def _named_parts(self, value: Any, names: set[str]) -> Iterator[Any]:
        """Of a module, only what the code names, unless it looks names up as it goes."""
        if self.is_own(_file_of(value)) and names.isdisjoint({"getattr", "vars", "getmembers"}):
            named = names & vars(value).keys()
            for name in named:
                yield from self._named_parts(vars(value)[name], names - {name})
            if named:
                return
        yield value

    def _read(self, tree: ast.AST, aliases: set[str], package: str) -> Iterator[ModuleType]:
        """Finds what is only marked or imported once the agent is called."""
        for module in _imports(tree, package):
            if module in sys.modules:
                yield sys.modules[module]
            elif (file := _find(module)) not in self.files and self.is_own(file):
                self.files.add(file)
                with suppress(OSError, SyntaxError, ValueError):
                    inner = module if file.endswith("__init__.py") else module.rpartition(".")[0]
                    yield from self._read(ast.parse(Path(file).read_bytes()), set(), inner)
        self.marked.update(_marked_in(tree, aliases))


def _marked_in(tree: ast.AST, aliases: set[str]) -> Iterator[str]:
    marks = {"mulligan.tool", *aliases}
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module == "mulligan":
            marks |= {name.asname or name.name for name in node.names if name.name == "tool"}
    for node in ast.walk(tree):
        uses: list[tuple[ast.expr, str]] = []
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            uses = [(decorator, node.name) for decorator in node.decorator_list]
        elif isinstance(node, ast.Call) and node.args:
            mark = node.func if isinstance(node.func, ast.Call) else node
            uses = [(mark, getattr(node.args[0], "attr", getattr(node.args[0], "id", "")))]
        for use, name in uses:
            if ast.unparse(getattr(use, "func", use)) in marks:
                given = [word.value for word in getattr(use, "keywords", ()) if word.arg == "name"]
                yield str(given[0].value) if given and isinstance(given[0], ast.Constant) else name


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (name.name for name in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package.rsplit(".", node.level - 1)[0] if node.level else ""
            module = ".".join(filter(None, [base, node.module]))
            yield from (module, *(f"{module}.{name.name}" for name in node.names))


def _find(module: str) -> str:
    stems = (Path(folder, *module.split(".")) for folder in sys.path)
    files = (file for stem in stems for file in (Path(f"{stem}.py"), stem / "__init__.py"))
    return next((str(file) for file in files if file.is_file()), "")


def _reads_toolbox_url(code: CodeType) -> bool:
    """`settings.mcp_url`, on a global, is the user's own setting."""
    return any(
        after.argval == "mcp_url"
        and before.opname.startswith(("LOAD_FAST", "LOAD_DEREF"))
        and before.argval != "self"
        for before, after in pairwise(dis.get_instructions(code))
    )


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _file_of(module: Any) -> str:
    """Without `getattr`, which makes a lazy module load."""
    file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
    return file if isinstance(file, str) else ""


@cache
def _is_library(file: str) -> bool:
    path = Path(file)
    homes = (Path(sysconfig.get_path("stdlib")), Path(marked.__file__).parent)
    return (
        file.startswith("<frozen")
        or not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
        or any(map(path.is_relative_to, homes))
    )
