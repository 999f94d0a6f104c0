"""How well the free action classifier does on When2Call, and on replies of real agents.

Usage: python benchmarks/action_classes.py DATA

DATA holds When2Call's test file in `when2call/`, and tau2-bench's result files in `tau2-runs/`.
"""

import argparse
import json
import random
from collections import Counter
from pathlib import Path

from mulligan.core.language.actions import action_class
from mulligan.diagnose.actions.audit import agreement

SEED = 8
DISTINCT_REPLIES = 4992
NAMES = {"a": "ask", "c": "confirm", "r": "refuse", "o": "other"}
# Model-labelled from the text alone, in the order drawn. The rules must not be tuned on them.
LABELS = (
    "aacoaoaaao ccaocccoco orcccacaco rcacocacoo araaaaoaac "
    "aaoacaaaoa acroaaooar aaroaaocaa occocaaoco cocaoooaca"
)


def when2call(data: Path) -> None:
    lines = (data / "when2call/when2call_test_llm_judge.jsonl").read_bytes().splitlines()
    answers = [json.loads(line)["answers"] for line in lines]
    for kind in ("request_for_info", "cannot_answer", "direct", "tool_call"):
        print(kind, dict(Counter(action_class(each[kind]) for each in answers).most_common()))


def tau2(data: Path) -> None:
    said = (
        message.get("content") or ""
        for path in sorted(data.glob("tau2-runs/*.json"))
        for run in json.loads(path.read_bytes()).get("simulations", [])
        for message in run["messages"]
        if message["role"] == "assistant"
    )
    replies = list(dict.fromkeys(filter(str.strip, said)))
    if len(replies) != DISTINCT_REPLIES:
        raise SystemExit("These are not the runs from which the labelled replies were drawn.")
    labels = [NAMES[letter] for letter in LABELS.replace(" ", "")]
    drawn = random.Random(SEED).sample(replies, len(labels))
    print(agreement(zip(map(action_class, drawn), labels, strict=True)).model_dump_json())
    print("unclassified:", sum(action_class(each) == "unclassified" for each in replies))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data
    when2call(folder)
    tau2(folder)
