"""How an agent's tools differ from a task's: what was renamed, and what else changed."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from mulligan.core.conversation import CallStep
from mulligan.core.jsontext import canonical, dumps, unwrap
from mulligan.core.task import Task
from mulligan.core.tools import Tool, ToolDefinition
from mulligan.core.tools.identifiers import name_words
from mulligan.core.wording import listed
from mulligan.evals.benchmark.renames import Rename, in_prose
from mulligan.tasks.upkeep.templates import template
from mulligan.tasks.upkeep.timeline import Seen, bare_name, superseded

LatestCalls = Callable[[str], list[CallStep]]
"""A tool's latest successful calls in the newer conversations, oldest first."""


def renamed_tools(task: Task, newer: Sequence[Seen], calls: LatestCalls) -> list[Rename]:
    tools = task.tools_by_name
    declaring = [seen.declared for seen in newer if seen.declared]
    current = declaring[-1] if declaring else {}
    used = {entry.tool for entry in task.recording}
    if current:
        fresh = set(current) - set(tools)
    else:
        fresh = {name for seen in newer for name in seen.called} - used

    def is_gone(old: str, new: str) -> bool:
        if current:
            return superseded([old in declared for declared in declaring])
        either = [seen.called for seen in newer if seen.called & {old, new}]
        return old in used and superseded([old in called for called in either])

    def is_same(tool: Tool, new: str) -> bool:
        if bare_name(tool.name) == bare_name(new):
            return True
        definition = current.get(new)
        described = in_prose(tool.description, Rename(tool.name, new))
        if definition and described and described == definition.description:
            return True
        # Two writes may well take one record and return it, so only reads are told by their calls.
        ours = {
            _shape(entry.arguments, entry.result)
            for entry in task.recording
            if entry.tool == tool.name and tool.kind == "read" and not entry.error
        } - {None}
        return bool(ours) and any(_shape(c.named_arguments, c.result) in ours for c in calls(new))

    pairs = [
        (old, new)
        for old, tool in tools.items()
        for new in sorted(fresh)
        if old != new and is_gone(old, new) and is_same(tool, new)
    ]
    return [Rename(old, new) for old, new in _one_to_one(pairs)]


def renamed_arguments(task: Task, newer: Sequence[Seen], calls: LatestCalls) -> list[Rename]:
    renames = []
    for tool in task.tools:
        versions = _versions(tool, newer)
        if versions and not tool.inferred:
            pairs = _declared_pairs(tool, versions)
        else:
            pairs = _called_pairs(task, tool, calls(tool.name))
        renames += [Rename(old, new, tool.name) for old, new in _one_to_one(pairs)]
    return renames


def tool_changes(task: Task, newer: Sequence[Seen]) -> Iterator[str]:
    """Only declarations count: that a tool was not called does not show that it is gone."""
    declaring = [seen.declared for seen in newer if seen.declared]
    declared = [tool for tool in task.tools if not tool.inferred]
    if not (declaring and declared):
        return
    for tool in declared:
        versions = _versions(tool, newer)
        if superseded([tool.name in each for each in declaring]):
            yield f"the tool {tool.name} is gone"
        elif superseded([not _difference(tool, each) for each in versions]):
            yield f"the tool {tool.name} {_difference(tool, versions[-1])}"
    for name in declaring[-1]:
        if name not in task.tools_by_name and superseded([name not in d for d in declaring]):
            yield f"the tool {name} is new"


def _versions(tool: Tool, newer: Sequence[Seen]) -> list[ToolDefinition]:
    return [seen.declared[tool.name] for seen in newer if tool.name in seen.declared]


def _declared_pairs(tool: Tool, versions: Sequence[ToolDefinition]) -> list[tuple[str, str]]:
    ours, theirs = tool.properties, versions[-1].properties
    gone = [name for name in ours if superseded([name in each.properties for each in versions])]
    added = [name for name in theirs if name not in ours]

    def is_same(old: str, new: str) -> bool:
        if _schema_words(ours[old]) != _schema_words(theirs[new]):
            return bare_name(old) == bare_name(new)
        described = isinstance(ours[old], dict) and bool(ours[old].get("description"))
        alone = len(gone) == len(added) == 1
        return described or bare_name(old) == bare_name(new) or (alone and _akin(old, new))

    return [(old, new) for old in gone for new in added if is_same(old, new)]


def _called_pairs(task: Task, tool: Tool, calls: Sequence[CallStep]) -> list[tuple[str, str]]:
    """Arguments that every call used to have, with those that every call now has in their place."""
    own = [e.arguments for e in task.recording if e.tool == tool.name and not e.error]
    if not (own and calls and tool.inferred):
        return []
    theirs = [call.named_arguments for call in calls]
    always = [name for name in own[0] if all(name in arguments for arguments in own)]
    gone = [name for name in always if superseded([name in each for each in theirs])]
    added = [name for name in theirs[-1] if not any(name in arguments for arguments in own)]
    return [
        (old, new)
        for old in gone
        for new in added
        if old in tool.properties
        and all((old in each) != (new in each) for each in theirs)
        and (
            bare_name(old) == bare_name(new)
            or (len(gone) == len(added) == 1 and _akin(old, new))
            or any(isinstance(a[old], str) and a[old] == b.get(new) for a in own for b in theirs)
        )
    ]


def _akin(old: str, new: str) -> bool:
    """`order_id` and `order_number` name one thing; `order_id` and `user_id` do not."""
    naming = {"id", "number", "no", "ref", "reference", "code", "key", "identifier"}
    ours, theirs = (set(name_words(name)) - naming for name in (old, new))
    return ours == theirs or not (ours and theirs)


def _difference(tool: Tool, now: ToolDefinition) -> str:
    lost, gained = (
        [name for name in one.properties if name not in other.properties]
        for one, other in ((tool, now), (now, tool))
    )
    if lost or gained:
        parts = (("no longer takes", lost), ("now takes", gained))
        return listed(f"{verb} {listed(names)}" for verb, names in parts if names)
    required = [sorted(map(str, each.parameters.get("required") or ())) for each in (tool, now)]
    if required[0] != required[1]:
        return "requires other arguments"
    for name, schema in tool.properties.items():
        if schema != (new := now.properties[name]) and _schema_words(schema) != _schema_words(new):
            return f"defines {name} differently"
    same = template(tool.description) == template(now.description)
    return "" if same else "has another description"


def _schema_words(schema: Any) -> bytes:
    """An argument's schema without its title, which is generated from its name."""
    if not isinstance(schema, dict):
        return canonical(schema)
    described = {"description": template(dumps(schema.get("description", "")))}
    return canonical({key: value for key, value in schema.items() if key != "title"} | described)


def _shape(arguments: dict[str, Any], result: Any) -> tuple[frozenset[str], ...] | None:
    record = unwrap(result)
    telling = isinstance(record, dict) and len(record) >= 2
    return (frozenset(arguments), frozenset(record)) if telling else None


def _one_to_one(pairs: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    olds, news = [old for old, _ in pairs], [new for _, new in pairs]
    return [(old, new) for old, new in pairs if olds.count(old) == news.count(new) == 1]
