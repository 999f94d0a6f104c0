"""How well the built-in reader tells what messages do, and which tools only read.

Usage: python benchmarks/reading.py DATA [tuning|held_out] [--misses]

Read the misses of `tuning` only: whatever is mended after reading them is tuned to them.
"""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from mulligan.core import language
from mulligan.core.language.meaning import ACTS, Meaning

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "training"))
import real

SETS = Path(__file__).with_name("language")
Labelled = list[tuple[set[str], str]]


def rows(path: Path) -> Iterator[list[str]]:
    lines = path.read_text(encoding="utf-8").splitlines()
    return (line.split("\t") for line in lines if line and not line.startswith("#"))


def messages(data: Path, part: str) -> dict[str, Labelled]:
    sets: dict[str, Labelled] = {"real": [], "en": [], "six languages": []}
    texts = {real.hash_of(text): text for _, text in real.messages(data, "assistant")}
    for labels, _, hash in rows(SETS / part / "real.tsv"):
        sets["real"].append((set(labels.split(",")) - {"-"}, texts[hash]))
    for labels, code, text in rows(SETS / part / "written.tsv"):
        for name in {code, "en" if code == "en" else "six languages"}:
            labelled = set(labels.split(",")) - {"-"}, text.replace("\\n", "\n")
            sets.setdefault(name, []).append(labelled)
    return sets


def figures(labelled: Labelled, read: Callable[[str], Meaning], *, misses: bool = False) -> str:
    """An unknown is a miss where the act was there, and is never a false alarm."""
    counts: Counter[tuple[str, bool, bool]] = Counter()
    unknown = 0
    for wanted, text in labelled:
        found = read(text)
        counts.update((act, act in wanted, act in found) for act in ACTS)
        unknown += len(found.unknown)
        if misses and wanted != found:
            print(f"  wanted {sorted(wanted)}, found {sorted(found)}: {text!r}")

    def f1(*acts: str) -> float:
        right = 2 * sum(counts[act, True, True] for act in acts)
        wrong = sum(counts[act, True, False] + counts[act, False, True] for act in acts)
        return right / ((right + wrong) or 1)

    each = ", ".join(f"{act} {f1(act):.2f}" for act in ACTS)
    share = unknown / len(ACTS) / len(labelled)
    return f"{len(labelled)} messages, micro-F1 {f1(*ACTS):.3f} ({each}), unknown {share:.1%}"


def when2call(data: Path) -> None:
    lines = (data / "when2call/when2call_test_llm_judge.jsonl").read_bytes().splitlines()
    answers = [json.loads(line)["answers"] for line in lines]
    for kind in ("request_for_info", "cannot_answer", "direct", "tool_call"):
        classes = Counter(language.action_class(each[kind]) for each in answers)
        print(f"When2Call, {kind}: {dict(classes.most_common())}")


def tools(path: Path) -> None:
    for described in (True, False):
        counts = Counter(
            (kind, language.tool(name, description * described).has("read"))
            for kind, name, description in rows(path)
        )
        for kind in ("read", "write"):
            taken = (f"{counts[kind, read]} {word}" for read, word in _TAKEN.items())
            print(f"{kind}s{' by name alone' * (not described)}: {', '.join(taken)}")


_TAKEN = {True: "read", False: "write", None: "unsure"}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", nargs="?", choices=["tuning", "held_out"], default="tuning")
    parser.add_argument("--misses", action="store_true")
    given = parser.parse_args()
    for name, labelled in messages(given.data, given.part).items():
        misses = given.misses and given.part == "tuning" and name != "six languages"
        print(f"{name}: {figures(labelled, language.acts, misses=misses)}")
    when2call(given.data)
    tools(SETS / given.part / "tools.tsv")
