"""How well discovery without a model agrees with AgentRx's failure categories.

Usage: python benchmarks/discovery.py DATA [--show]

DATA holds `agentrx/tau_ground_truth.json` and `who-and-when/`. Only AgentRx has categories.
"""

import argparse
import asyncio
import json
import random
from collections import Counter
from pathlib import Path
from statistics import mean, quantiles

from sklearn.metrics import adjusted_rand_score

from mulligan.core.findings import OTHER, Finding
from mulligan.review.discovery.by_similarity import BySimilarity
from mulligan.review.discovery.growth import GroupSizes, Grower
from mulligan.review.discovery.scope import DiscoveryScope
from mulligan.review.discovery.vectors import by_meaning, by_words

SHUFFLES = 1000


def labelled(data: Path) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    """(reason, category) for each set."""
    runs = json.loads((data / "agentrx/tau_ground_truth.json").read_bytes())
    agentrx = [(f["step_reason"], f["failure_category"]) for run in runs for f in run["failures"]]
    logs = [json.loads(path.read_bytes()) for path in sorted(data.glob("who-and-when/*/*.json"))]
    return agentrx, [(log["mistake_reason"], "") for log in logs]


def grown(rows, space) -> Grower:
    findings = [
        Finding(id=id, conversation=str(id), step=1, reason=reason, label=label, mode=OTHER, by="")
        for id, (reason, label) in enumerate(rows)
    ]
    grower = Grower(DiscoveryScope(findings), GroupSizes(2, 50))
    asyncio.run(grower.grow(BySimilarity(space)))
    return grower


def purity(truth, groups) -> float:
    pairs = Counter(zip(groups, truth, strict=True))
    return sum(max(n for (g, _), n in pairs.items() if g == group) for group in {*groups}) / len(
        truth
    )


def agreement(grower: Grower) -> str:
    """Other counts as one group, so that leaving findings there earns nothing."""
    groups = [grower.loose, *(leaf.findings for leaf in grower.leaves)]
    rows = sorted((f.id, f.label, i) for i, group in enumerate(groups) for f in group if f.label)
    _, truth, found = zip(*rows, strict=True)
    chance = random.Random(0)
    shuffles = [chance.sample(found, len(found)) for _ in range(SHUFFLES)]
    cells = []
    for measure in (adjusted_rand_score, purity):
        control = [measure(truth, each) for each in shuffles]
        cells += [f"{measure(truth, found):.2f}"]
        cells += [f"{mean(control):.2f} ({quantiles(control, n=20)[-1]:.2f})"]
    return " | ".join(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--show", action="store_true", help="print the embeddings' groups")
    arguments = parser.parse_args()
    agentrx, who_and_when = labelled(arguments.data)
    print("reasons | method | modes | in Other | ARI | shuffled (95%) | purity | shuffled (95%)")
    for name, rows in (("AgentRx", agentrx), ("both", agentrx + who_and_when)):
        for space in (by_words([reason for reason, _ in rows]), by_meaning()):
            grower = grown(rows, space)
            counts = f"{len(grower.leaves)} | {len(grower.loose)}"
            print(f"{name} ({len(rows)}) | {space.name} | {counts} | {agreement(grower)}")
    for leaf in grower.leaves if arguments.show else ():
        print(f"\n{leaf.mode.category} / {leaf.mode.name}")
        for each in leaf.findings:
            print(f"  [{each.label}] {each.reason[:160]}")


if __name__ == "__main__":
    main()
