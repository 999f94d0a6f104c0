"""Play harness_cost.py's benchmark file through Inspect AI, in the Python that has Inspect.

Usage: python benchmarks/harness_cost_inspect.py FILE TRIALS CONCURRENCY
"""

import json
import os
import sys
from pathlib import Path

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.scorer import CORRECT, INCORRECT, Score, accuracy, scorer
from inspect_ai.solver import generate, system_message, use_tools
from inspect_ai.tool import ToolDef, ToolParams


def replayed(tool: dict, recording: list[dict]) -> ToolDef:
    results = {
        entry["arguments"]["order_id"]: entry["result"]
        for entry in recording
        if entry["tool"] == tool["name"]
    }

    async def answer(order_id: str) -> str:
        return results[order_id]

    parameters = ToolParams.model_validate(tool["parameters"])
    return ToolDef(answer, tool["name"], tool["description"], parameters)


@scorer(metrics=[accuracy()])
def looked_up_last_order():
    async def score(state, target):
        calls = [
            call for m in state.messages if m.role == "assistant" for call in m.tool_calls or ()
        ]
        met = any(call.arguments == {"order_id": target.text} for call in calls)
        return Score(value=CORRECT if met else INCORRECT)

    return score


def main(file: Path, trials: int, concurrency: int) -> None:
    tasks = json.loads(file.read_bytes())["tasks"]
    first = tasks[0]  # The tasks differ only in the person's message.
    wanted = first["criteria"][0]["check"]["where"]["order_id"]
    tools = [replayed(tool, first["recording"]) for tool in first["tools"]]
    [log] = inspect_ai.eval(
        inspect_ai.Task(
            dataset=[Sample(task["person"]["turns"][0], target=wanted) for task in tasks],
            solver=[system_message(first["instructions"]), use_tools(tools), generate()],
            scorer=looked_up_last_order(),
        ),
        model="openai-api/openai/scripted",
        model_base_url=os.environ["OPENAI_BASE_URL"],
        epochs=trials,
        max_connections=concurrency,
        max_samples=concurrency,
        display="none",
    )
    if log.status != "success" or log.results.scores[0].metrics["accuracy"].value != 1:
        sys.exit(f"Inspect did not pass every episode: {log.error}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
