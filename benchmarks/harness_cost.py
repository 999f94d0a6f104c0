"""Measure the CPU that Mulligan and Inspect AI spend on a model call, and Mulligan's memory.

Usage: python benchmarks/harness_cost.py PYTHON_WITH_INSPECT [REPEATS]

Exits 1 if a target is missed.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from measuring import MULLIGAN, cost_of, verdict

HERE = Path(__file__).resolve().parent
TASKS, CALLS_AN_EPISODE, CONCURRENCY = 10, 6, 10
FEW_TRIALS, MANY_TRIALS = 2, 22
AT_ONCE = 500
MOST_CPU_SHARE, MOST_MEGABYTES = 0.35, 400

Command = Callable[[int, int], list[str]]
"""From trials of each task and concurrency, to a command line."""


@dataclass
class Measured:
    cpu_seconds: float
    megabytes: float
    calls: int
    episodes: list[str]
    most_waiting: int


def benchmark() -> dict:
    """Synthetic tasks with 2 kB of instructions, four tools, and five results of 0.6 kB each."""
    order_id = {"type": "string", "description": "The order's number, such as A1."}
    parameters = {"type": "object", "properties": {"order_id": order_id}, "required": ["order_id"]}
    tools = [
        {"name": f"get_{what}", "kind": "read", "description": f"Look up an order's {what}."}
        | {"parameters": parameters}
        for what in ("order", "invoice", "shipment", "returns")
    ]
    items = [{"sku": f"SKU-{n}", "name": f"Desk lamp {n}", "price": 19.5 + n} for n in range(10)]
    recording = [
        {
            "tool": "get_order",
            "arguments": {"order_id": f"A{n}"},
            "result": json.dumps({"order_id": f"A{n}", "status": "shipped", "items": items}),
        }
        for n in range(CALLS_AN_EPISODE - 1)
    ]
    rules = (f"Rule {n}: look an order up before you say anything about it." for n in range(35))
    check = {"called": "get_order", "where": recording[-1]["arguments"]}
    common = {
        "instructions": "\n".join(rules),
        "tools": tools,
        "recording": recording,
        "criteria": [{"id": "looks", "claim": "It looks up the last order.", "check": check}],
    }
    tasks = [
        {"slug": f"orders-{n}", "person": {"turns": [f"Case {n}: where are orders A0 to A4?"]}}
        for n in range(TASKS)
    ]
    return {"format": "mulligan.benchmark/v1", "tasks": [task | common for task in tasks]}


def mulligan(trials: int, concurrency: int) -> list[str]:
    run = [*MULLIGAN, "evals", "run", "bench.json"]
    return [*run, "--agent=openai:scripted", f"--trials={trials}", f"--concurrency={concurrency}"]


def inspect(python: str) -> Command:
    run = [python, str(HERE / "harness_cost_inspect.py"), "bench.json"]
    return lambda trials, concurrency: [*run, str(trials), str(concurrency)]


@contextmanager
def model_server(hold: int) -> Iterator[str]:
    command = [sys.executable, HERE / "harness_cost_server.py", str(hold)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()


def measure(command: Command, trials: int, concurrency: int, hold: int = 0) -> Measured:
    """One whole process in an empty folder. It must pass every episode, with no call to spare."""
    with model_server(hold) as url, tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "bench.json").write_text(json.dumps(benchmark()))
        line = command(trials, concurrency)
        cost = cost_of(line, folder, {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": "unused"})
        with urllib.request.urlopen(f"{url}/seen") as reply:
            seen = json.load(reply)
    if seen["calls"] != (planned := TASKS * trials * CALLS_AN_EPISODE):
        sys.exit(f"{' '.join(line)} made {seen['calls']} model calls, not {planned}.")
    return Measured(cost.cpu_seconds, cost.megabytes, **seen)


def compare_cpu(harnesses: dict[str, Command], repeats: int) -> dict[str, float]:
    """Each harness's median CPU a call. The difference of two sizes leaves out start-up."""
    a_call = {name: [] for name in harnesses}
    start_up = {name: [] for name in harnesses}
    episodes = set()
    for _ in range(repeats):
        for name, command in harnesses.items():
            few, many = (measure(command, n, CONCURRENCY) for n in (FEW_TRIALS, MANY_TRIALS))
            each = (many.cpu_seconds - few.cpu_seconds) / (many.calls - few.calls)
            a_call[name].append(each * 1000)
            start_up[name].append(few.cpu_seconds - each * few.calls)
            episodes.add(tuple(sorted(many.episodes)))
        if len(episodes) > 1:
            sys.exit("The harnesses did not send the same prompts, tools and results.")
    for name, times in a_call.items():
        print(
            f"{name}: {statistics.median(times):.2f} ms of CPU a call "
            f"({min(times):.2f} to {max(times):.2f}), "
            f"and {statistics.median(start_up[name]):.1f} s to start"
        )
    return {name: statistics.median(times) for name, times in a_call.items()}


def main(inspect_python: str, repeats: int) -> bool:
    harnesses = {"Mulligan": mulligan, "Inspect AI": inspect(inspect_python)}
    for command in harnesses.values():
        measure(command, 1, CONCURRENCY)  # A first run also compiles its imports.
    cpu = compare_cpu(harnesses, repeats)
    share = cpu["Mulligan"] / cpu["Inspect AI"]
    cheap = verdict(f"a model call: {share:.2f} of Inspect's CPU", share <= MOST_CPU_SHARE)
    crowd = measure(mulligan, AT_ONCE // TASKS, AT_ONCE, hold=AT_ONCE)
    small = crowd.megabytes < MOST_MEGABYTES and crowd.most_waiting == AT_ONCE
    in_flight = f"{crowd.most_waiting} trials in flight: {crowd.megabytes:.0f} MB"
    return verdict(in_flight, small) and cheap


if __name__ == "__main__":
    # Not `resolve`: a virtual environment's Python is a link to one that lacks its packages.
    met = main(str(Path(sys.argv[1]).absolute()), int(sys.argv[2]) if sys.argv[2:] else 3)
    sys.exit(None if met else "A target was missed.")
