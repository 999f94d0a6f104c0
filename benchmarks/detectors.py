"""How well the built-in detectors' marks predict a failed run.

Usage: python benchmarks/detectors.py DATA

DATA holds tau-bench result files in `tau1-runs/` and `agentrx/`, and tau2-bench's in `tau2-runs/`.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from time import perf_counter

from mulligan.core.conversation import Conversation, agent_calls
from mulligan.core.tool_catalogue import ToolCatalogue
from mulligan.core.tools import Tool
from mulligan.ingest.reading import read
from mulligan.review.detectors import BUILT_IN

RUNS = {
    "airline": ["tau1-runs/*-airline.json", "tau2-runs/airline_*.json"],
    "tau2 retail": ["tau2-runs/retail_*.json"],
    "tau1 retail": ["agentrx/tau_dataset_full.json"],
    "telecom": ["tau2-runs/telecom*.json"],
}


def guess_tools(conversations: list[Conversation]) -> dict[str, Tool]:
    catalogue = ToolCatalogue()
    for conversation in conversations:
        for _, call in agent_calls(conversation.steps):
            catalogue.observe(call)
    return {name: catalogue.tool(name) for name in catalogue.names}


def share(part: int, whole: int) -> str:
    return f"{part / whole:.2f}" if whole else "-"


def report(title: str, conversations: list[Conversation]) -> None:
    tools = guess_tools(conversations)
    failed = {index for index, each in enumerate(conversations) if not each.passed}
    flagged: dict[str, set[int]] = defaultdict(set)
    seconds: dict[str, float] = defaultdict(float)
    for detector in BUILT_IN:
        start = perf_counter()
        marks = [list(detector.detect(each, tools)) for each in conversations]
        seconds[detector.name] = perf_counter() - start
        flagged[detector.name] = {index for index, found in enumerate(marks) if found}
    flagged["together"] = set().union(*flagged.values())
    seconds["together"] = sum(seconds.values())

    total = len(conversations)
    print(f"\n{title}: {total} conversations, {len(failed)} failed ({share(len(failed), total)})")
    print(f"{'':20} {'flagged':>8} {'failed':>7} {'precision':>10} {'recall':>7} {'ms each':>8}")
    for name, found in flagged.items():
        right = len(found & failed)
        print(
            f"{name:20} {len(found):8} {right:7} {share(right, len(found)):>10} "
            f"{share(right, len(failed)):>7} {seconds[name] * 1000 / total:8.2f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    found = {
        title: [path for pattern in patterns for path in sorted(data.glob(pattern))]
        for title, patterns in RUNS.items()
    }
    if not any(found.values()):
        parser.error(f"{data} holds no runs")
    for title, paths in found.items():
        if paths:
            report(title, [each for each in read(*paths) if each.passed is not None])


if __name__ == "__main__":
    main()
