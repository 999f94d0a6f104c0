"""Following all that an agent refers to, so that another agent's tools are not taken for its."""

import ast
import gc
import inspect
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from types import CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

from pydantic import Field

from mulligan.core.data import Data
from mulligan.evals.agents.frameworks import adapted
from mulligan.evals.agents.frameworks.adapter import Adapter, OwnTool
from mulligan.evals.agents.survey.handling import (
    FRAMEWORK,
    Effect,
    Effects,
    calls_toolbox,
    defaults_of,
    hides_body,
    is_mark,
    is_tool,
    is_tool_class,
    maker_of,
    maker_of_default,
    makes_tools,
    name_given,
)
from mulligan.evals.agents.survey.source import (
    Code,
    Codebase,
    Def,
    SourceFile,
    Unimported,
    chain,
    file_of,
    inside,
    text_of,
)
from mulligan.evals.agents.usher import usher
from mulligan.marked import TOOL_NAME

_MOST_OBJECTS = 500_000
_BULKY = 1_000
"""What holds more than this is data, and waits, lest it use up the room before the code."""
_BODY_ATTRIBUTES = ("func", "coroutine", "fn", "function", "__wrapped__", "_run", "_arun")
_LOOKS_UP = ("getattr", "getmembers", "methodcaller", "attrgetter", "__getattribute__")
_ANY = "*"


class Unmarked(Data):
    """A function of the user's that the agent can reach, and whose body would run."""

    name: str
    aliases: list[str]
    """What else it may be the tool for: nothing, unless it acts and never calls the replay."""
    file: str
    line: int
    function: Any = Field(default=None, exclude=True)
    """In the agent's process, if it is defined before the agent is called."""

    def is_named_like(self, tool: str) -> bool:
        return tool == self.name or _bare(tool) in map(_bare, self.aliases)


@dataclass
class _Reached:
    name: str
    file: str
    line: int
    effects: set[Effect]
    aliases: set[str] = field(default_factory=set)
    """Its keys in tables, and the other names that it goes by."""
    function: FunctionType | None = None


class Walk:
    def __init__(self, name: str, agent: Any) -> None:
        module = name.rpartition(":")[0]
        written = (module.replace("/", "."), str(getattr(agent, "__module__", "")))
        packages = {path.partition(".")[0] for path in written if not _is_machinery(path)}
        self.codebase = Codebase(packages)
        self.files: set[str] = set()
        self.marked: set[str] = set()
        self.tools: list[OwnTool] = []
        self._functions: dict[Any, _Reached] = {}
        self.called: set[str] = set()
        """The names that its code calls in so many words."""
        self.asked: set[str] = set()
        """The tools that it asks its toolbox for by name."""
        self.takes_any_tool = self.uses_stand_in = False
        entry = agent.answer if isinstance(agent, Adapter) else agent
        self._toolbox = _second_parameter(entry)
        self._effects = Effects(self._toolbox)
        self._entry = getattr(entry, "__name__", None)
        self._seen: dict[Any, Any] = {}
        self._waiting: deque[Callable[[], object]] = deque()
        self._bulk: deque[Callable[[], object]] = deque()
        self._attributes = {"answer", "tools"}
        self._dormant: dict[str, list[Any]] = defaultdict(list)
        """Methods by their names, and tools' bodies by a call that gets at them, as `func()`."""
        self._reach(agent)
        while queue := self._waiting or self._bulk:
            queue.popleft()()
        if len(self._seen) > _MOST_OBJECTS:
            usher.mention(
                f"the agent holds over {_MOST_OBJECTS:,} objects, and the rest were not searched "
                "for tools that would run for real"
            )

    def unmarked(self) -> Iterator[Unmarked]:
        for found in self._functions.values():
            if found.effects != {"forwards"}:
                names = found.aliases | {found.name} if found.effects == {"other"} else ()
                yield Unmarked(
                    name=found.name,
                    aliases=sorted(names),
                    file=found.file,
                    line=found.line,
                    function=found.function,
                )

    def bound(self, function: FunctionType) -> Callable[..., Any]:
        """A method with its object, if the agent has just one."""
        owners = {
            id(value): value
            for value in self._seen.values()
            if any(vars(kind).get(function.__name__) is function for kind in type(value).__mro__)
        }
        return MethodType(function, *owners.values()) if len(owners) == 1 else function

    def _first(self, value: Any, *way: Any) -> bool:
        key = (id(value.node), value.is_bare, *way) if type(value) is Code else (id(value), *way)
        if key in self._seen or len(self._seen) > _MOST_OBJECTS:
            return False
        self._seen[key] = value
        return True

    def _reach(self, value: Any, alias: str = "", gives_tools: bool = False) -> None:
        if type(value) not in (FunctionType, MethodType, partial, Code):
            alias, gives_tools = "", False
        if gc.is_tracked(value) and self._first(value, alias, gives_tools):
            queue = self._bulk if len(gc.get_referents(value)) > _BULKY else self._waiting
            queue.append(partial(self._enter, value, alias, gives_tools))

    def _reach_by(self, attribute: str, value: Any) -> None:
        if attribute in self._attributes or (_ANY in self._attributes and "(" not in attribute):
            self._reach(value)
        else:
            self._dormant[attribute].append(value)

    def _name(self, attribute: str) -> None:
        self._attributes.add(attribute)
        methods = [each for each in self._dormant if "(" not in each] if attribute == _ANY else []
        for each in (attribute, *methods):
            for value in self._dormant.pop(each, ()):
                self._reach(value)

    def _enter(self, value: Any, alias: str, gives_tools: bool) -> None:
        kind: type = type(value)
        if kind is FunctionType:
            self._function(value, alias, gives_tools)
        elif kind is Code:
            self._definition(value, alias, gives_tools)
        elif kind is SourceFile or issubclass(kind, ModuleType):
            self._module(value)
        elif kind is MethodType or kind is partial:
            self._reach(value.func if kind is partial else value.__func__, alias, gives_tools)
            self._reach([value.args, value.keywords] if kind is partial else value.__self__)
        elif issubclass(kind, type):
            self._class(value)
        elif is_tool(value):
            self._tool(value)
        elif kind is dict:
            if not ("__builtins__" in value or value is sys.modules):
                self._table(value)
        elif kind is not FrameType and kind is not Unimported:
            self._object(value, kind)

    def _object(self, value: Any, kind: type) -> None:
        if _is_frameworks(kind) and not callable(value):
            with suppress(Exception):  # Only a part of an agent, which none could run.
                self.tools += adapter.tools() if (adapter := adapted(value)) else ()
        inner = gc.get_referents(value)
        # A run intercepts a pydantic-ai agent's output functions as it does its tools.
        if _is_frameworks(kind) and "_output_type" in (fields := getattr(value, "__dict__", {})):
            inner = [each for name, each in fields.items() if name != "_output_type"]
        elif kind.__module__ == "pydantic_ai._output" and kind.__name__ != "OutputValidator":
            return
        for each in (kind, *inner):
            self._reach(each)

    def _module(self, module: ModuleType | SourceFile) -> None:
        if isinstance(module, ModuleType):
            self._table(vars(module) if self.codebase.is_own(file_of(module)) else {})
        elif module.values is not None:
            self._table(module.values)
        else:
            for name in module.bindings(module.tree):
                for member, _ in self.codebase.within(module, [name]):
                    self._reach(member, name)

    def _table(self, table: dict[Any, Any]) -> None:
        for key, value in list(table.items()):
            if type(key) is not str:
                self._reach(key)
                self._reach(value)
            elif not key.startswith("__") or key == "__wrapped__":
                self._reach(value, key)

    def _class(self, kind: type) -> None:
        if not self.codebase.defines(kind) or is_tool_class(kind):
            return
        self.files.add(file_of(sys.modules[kind.__module__]))
        theirs = {n for base in kind.__mro__ if not self.codebase.defines(base) for n in vars(base)}
        for name, member in list(vars(kind).items()):
            method = member.__func__ if type(member) in (staticmethod, classmethod) else member
            # A library may call what overrides its own, or what a decorator has flagged.
            is_plain = type(method) is FunctionType and not vars(method)
            if is_plain and name not in theirs and not name.startswith("__"):
                self._reach_by(name, method)
                self._reach_by(method.__name__, method)
            else:
                self._reach(method, name)
        for base in kind.__bases__:
            self._reach(base)

    def _tool(self, tool: Any) -> None:
        name, body = getattr(tool, "name", None), None
        for attribute in (*_BODY_ATTRIBUTES, "body"):
            found = getattr(tool, attribute, None)
            if callable(found) and self.codebase.is_own(file := _file_of_function(found)):
                self.files.add(file)
                self._reach_by(f"{attribute}()", found)
                body = body or found
        if isinstance(name, str) and type(tool).__name__ != "Server":
            self.tools.append(tool if type(tool) is OwnTool else OwnTool(name, body=body))

    def _function(self, function: FunctionType, alias: str, gives_tools: bool) -> None:
        compiled = function.__code__
        if name := vars(function).get(TOOL_NAME):
            self.marked.add(name)
            self.files.add(_file_of_function(function))
            return
        self._reach(vars(function))
        is_own = self.codebase.is_own(compiled.co_filename)
        codes = self.codebase.code_of(function) if is_own else []
        for code in codes:
            self._read(code, gives_tools)
            self._defaults(function, code)
        if not codes:
            self._reach([function.__closure__, function.__defaults__, function.__kwdefaults__])
        if not is_own:
            return
        self.files.add(compiled.co_filename)
        if not codes:  # With no source, every name counts.
            for name in _names_in(compiled):
                self._name(_ANY if name in _LOOKS_UP else name)
                self._reach(function.__globals__.get(name), name)
        effects: set[Effect] = {e for code in codes for e in self._effects.of(code)}
        place = compiled.co_filename, compiled.co_firstlineno
        found = _Reached(compiled.co_name, *place, effects if codes else {"other"}, set(), function)
        self._record(function, found, alias, function.__name__)

    def _defaults(self, function: FunctionType, code: Code) -> None:
        compiled = function.__code__
        names = compiled.co_varnames[: compiled.co_argcount]
        values = dict(zip(names[::-1], (function.__defaults__ or ())[::-1], strict=False))
        values |= function.__kwdefaults__ or {}
        for default, parameter in defaults_of(code.node).items():
            if maker := maker_of_default(code, default):
                self._handed(code, values.get(parameter.arg), maker)
            else:
                self._reach(values.get(parameter.arg))

    def _record(self, key: Any, found: _Reached, *aliases: str) -> None:
        if key not in self._functions and found.name == self._entry:  # The agent is no tool.
            self._entry = None
            found.effects = {"forwards"}
        self._functions.setdefault(key, found).aliases.update(filter(None, aliases))

    def _definition(self, code: Code, alias: str, gives_tools: bool) -> None:
        """Something that comes to be only once the agent is called."""
        node = code.node
        decorators = _decorators(node)
        if not code.is_bare and any(hides_body(code, decorator) for decorator in decorators):
            self._declare(code)
            for attribute in _BODY_ATTRIBUTES:
                self._reach_by(f"{attribute}()", replace(code, is_bare=True))
            return
        if isinstance(node, ast.ClassDef):
            bases = [code.origin(base) for base in node.bases]
            if any(FRAMEWORK.match(base) and base.endswith("Tool") for base in bases):
                return
            for method in (each for each in node.body if isinstance(each, Def)):
                if any(bases) or method.name.startswith("__"):
                    self._reach(code.at(method))
                self._reach_by(method.name, code.at(method))
        elif isinstance(node, Def | ast.Lambda):
            name = getattr(node, "name", "<lambda>")
            found = _Reached(name, code.source.file, node.lineno, self._effects.of(code))
            self._record(node, found, alias)
        elif alias and chain(node):  # As in `refund = give_back`.
            for value, _ in code.resolve(node):
                self._reach(value, alias)
        for decorator in decorators:
            self._reach(code.at(decorator))
        self._read(code, gives_tools)

    def _declare(self, code: Code) -> None:
        """A definition may put a function to use by its decorators alone."""
        for decorator in _decorators(code.node):
            name = name_given(decorator) or getattr(code.node, "name", "")
            if is_mark(code, decorator):
                self.marked.add(name)
                return
            if makes_tools(code, decorator):
                self.tools.append(OwnTool(name))
                return
        if any(not code.origin(d).startswith("builtins.") for d in _decorators(code.node)):
            self._reach(code)

    def _read(self, code: Code, gives_tools: bool) -> None:
        if not self._first(code, "read", gives_tools):
            return
        is_value = isinstance(code.node, ast.expr) and not isinstance(code.node, ast.Lambda)
        for node in (*[code.node] * is_value, *inside(code.node)):
            for _, _, path in code.source.imports(node):
                self._load(path)
            if isinstance(node, Def | ast.ClassDef):
                self._declare(code.at(node))
            elif isinstance(node, ast.Call):
                self._call(code, node)
            elif isinstance(node, ast.Name | ast.Attribute | ast.Lambda):
                self._use(code, node, gives_tools)

    def _use(self, code: Code, node: ast.expr, gives_tools: bool) -> None:
        if isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
            return
        parent, names = code.source.parents[node], chain(node)
        maker = maker_of(code, node, gives_tools)
        if isinstance(node, ast.Attribute) and not maker:
            self._name(_ANY if node.attr == "__dict__" and names[:1] != ["self"] else node.attr)
            self.takes_any_tool |= node.attr in ("openai_tools", "anthropic_tools")
            if node.attr == "mcp_url":  # `settings.mcp_url`, on a global, is the user's own.
                self.uses_stand_in |= len(names) == 2 and not code.resolve(node.value)
        if isinstance(parent, ast.Attribute) and isinstance(parent.ctx, ast.Load):
            return
        is_called = isinstance(parent, ast.Call) and parent.func is node
        gives = is_called and node is not code.node and bool(maker_of(code, parent, gives_tools))
        is_lambda = isinstance(node, ast.Lambda)
        for value, rest in [(code.at(node), ())] if is_lambda else code.resolve(node):
            if maker and not rest:
                self._handed(code, value, maker)
            elif rest and rest[0] in _BODY_ATTRIBUTES and is_tool(value):
                self._reach(getattr(value, rest[0], None))
            else:
                if maker and type(getattr(type(value), rest[0], None)) is FunctionType:
                    self.tools.append(OwnTool(name_given(maker) or rest[0]))  # An object's method.
                for alias in {_key_of(node, parent), *names[-1:]} if not rest else [""]:
                    self._reach(value, alias, gives)

    def _handed(self, code: Code, value: Any, maker: ast.AST) -> None:
        """`value` is made a tool, or is a list of what will be."""
        if type(value) in (list, tuple, set):
            for each in value if self._first(value, "handed") else ():
                self._handed(code, each, maker)
            return
        if type(value) is Code and isinstance(value.node, Def | ast.Lambda):
            name, body = getattr(value.node, "name", ""), None
            if any(makes_tools(value, each) for each in _decorators(value.node)):
                name = ""  # Its decorators have named it.
        elif type(value) in (FunctionType, MethodType, partial):
            name, body = getattr(value, TOOL_NAME, getattr(value, "__name__", "")), value
            self.files.add(file if self.codebase.is_own(file := _file_of_function(value)) else "")
        else:
            self._reach(value, gives_tools=True)
            return
        is_call = isinstance(maker, ast.Call)
        is_whole_agent = is_call and code.origin(maker).lower().endswith("agent")
        given = name_given(maker) or name_given(getattr(maker, "func", maker))
        given = "" if is_whole_agent else given
        if is_call and is_mark(code, maker):
            self.marked.add(given or name)
        elif given or name:
            self.tools.append(OwnTool(given or name, body=body))

    def _call(self, code: Code, call: ast.Call) -> None:
        name = getattr(call.func, "attr", getattr(call.func, "id", ""))
        self.called.add(name)
        is_bare, first = isinstance(call.func, ast.Name), call.args[:1]
        if calls_toolbox(code, call, self._toolbox):
            asked = text_of(*first) if first else ""
            self.asked.update(filter(None, [asked]))
            self.takes_any_tool |= not asked
        elif name in _LOOKS_UP:
            wanted = call.args[1:2] if name == "getattr" else first
            self._name((text_of(*wanted) if wanted else "") or _ANY)
        elif name in ("import_module", "__import__") and first and (path := text_of(*first)):
            self._load(path)
            self._reach(self.codebase.module(path))
        elif is_bare and name in ("globals", "eval", "exec"):
            self._reach(code.source)
        elif is_bare and name in ("locals", "vars"):
            self._name(_ANY if first else name)
            for node in inside(code.node) if not first else ():
                if isinstance(node, Def):
                    self._reach(code.at(node))
        elif name in _BODY_ATTRIBUTES and not is_bare and chain(call.func)[:-1] != ["self"]:
            self._name(f"{name}()")
        if any(ast.unparse(each) == "sys.modules[__name__]" for each in first):
            self._reach(code.source)

    def _load(self, path: str) -> None:
        """An import during the call runs the module's statements, and those of its packages."""
        parts = path.split(".")
        for length in range(1, len(parts) + 1):
            module = self.codebase.module(".".join(parts[:length]))
            if type(module) is not SourceFile:
                self.files.add(file if self.codebase.is_own(file := file_of(module)) else "")
            elif self._first(module, "load"):
                self.files.add(module.file)
                for node in ast.walk(module.tree):
                    for _, _, inner in module.imports(node):
                        self._load(inner)
                for statement in filter(_does_something, module.tree.body):
                    is_definition = isinstance(statement, Def | ast.ClassDef)
                    (self._declare if is_definition else self._reach)(Code(module, statement))


def _does_something(statement: ast.stmt) -> bool:
    """What only sets a name matters once that name is used."""
    match statement:
        case ast.Assign(targets=[ast.Name()]) | ast.AnnAssign():
            return False
        case ast.If(test=test):
            return "__main__" not in ast.unparse(test)
    return True


def _bare(name: str) -> str:
    """`wipeDevice`, `wipe-device` and `_wipe_device` are one name."""
    return "".join(filter(str.isalnum, name.casefold()))


def _decorators(node: ast.AST) -> list[ast.expr]:
    return list(getattr(node, "decorator_list", ()))


def _key_of(node: ast.AST, parent: ast.AST) -> str:
    match parent:
        case ast.Dict(keys=keys, values=values) if node in values:
            return text_of(keys[values.index(node)])
        case ast.Assign(targets=[ast.Subscript(slice=key)]):
            return text_of(key)
    return ""


def _is_machinery(module: str) -> bool:
    """An adapter or an agent of these is not thereby the user's own code."""
    installed = "-packages" in file_of(sys.modules.get(module))
    return module.startswith("mulligan.evals.") or bool(FRAMEWORK.match(module) and installed)


@cache
def _is_frameworks(kind: type) -> bool:
    return any(FRAMEWORK.match(str(base.__module__)) for base in kind.__mro__)


def _second_parameter(function: Any) -> str:
    with suppress(TypeError, ValueError, IndexError):
        return list(inspect.signature(function).parameters)[1]
    return "toolbox"


def _file_of_function(function: Any) -> str:
    while isinstance(function, partial):
        function = function.func
    code = getattr(inspect.unwrap(function), "__code__", None)
    return code.co_filename if isinstance(code, CodeType) else ""


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
