"""In a benchmark file, a result that several tasks have is stored once."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from mulligan.core.errors import suggest
from mulligan.core.jsontext import digest, dumps
from mulligan.core.task import Task

_WORTH_SHARING = 100


def sharing_results(benchmark: dict[str, Any]) -> dict[str, Any]:
    """Move borrowed results to `results`. A task's own stay beside their calls, to be read."""
    entries = [
        (entry, f"{entry['tool']}-{digest(text, size=6)}")
        for task in benchmark["tasks"]
        for entry in task["recording"]
        if entry.get("origin") == "borrowed"
        and len(text := dumps(entry["result"])) > _WORTH_SHARING
    ]
    uses, results = Counter(key for _, key in entries), {}
    for entry, key in entries:
        if uses[key] > 1:
            results[key], entry["shared"] = entry.pop("result"), key
    return benchmark | ({"results": dict(sorted(results.items()))} if results else {})


def unknown_keys(tasks: Sequence[Task], results: dict[str, Any]) -> Iterator[str]:
    for index, task in enumerate(tasks):
        for at, entry in enumerate(task.recording):
            if entry.shared and entry.shared not in results:
                advice = suggest(entry.shared, results, most=3)
                yield f'tasks[{index}].recording[{at}].shared: "results" has no such key. {advice}'


def with_results(task: Task, results: dict[str, Any]) -> Task:
    recording = [
        entry.model_copy(update={"result": results[entry.shared], "shared": ""})
        if entry.shared
        else entry
        for entry in task.recording
    ]
    return task.model_copy(update={"recording": recording})
