"""How well, and how fast, the local annotator predicts a failed airline run.

Usage: python benchmarks/local_annotator.py DATA

DATA holds tau-bench result files in `tau1-runs/`, and tau2-bench's in `tau2-runs/`.
"""

import argparse
import asyncio
from pathlib import Path
from statistics import mean
from time import process_time

from sklearn.metrics import roc_auc_score

from mulligan.annotate.local import LocalAnnotator
from mulligan.annotate.local_features import hashed
from mulligan.annotate.local_model import fit, out_of_fold, task_of
from mulligan.ingest.reading import read

SEEDS = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    paths = [*data.glob("tau1-runs/*-airline.json"), *data.glob("tau2-runs/airline_*.json")]
    runs = [each for each in read(*sorted(paths)) if each.passed is not None]
    failed, tasks = [not each.passed for each in runs], [task_of(each) for each in runs]
    print(f"{len(runs)} runs of {len(set(tasks))} tasks, {sum(failed)} failed")

    start = process_time()
    blocks = hashed([each.steps for each in runs])
    classifier = fit(blocks, {1: failed})
    out_of_fold(blocks, {1: failed}, tasks)
    print(f"training, folds included: {process_time() - start:.1f} s of CPU")

    areas = [
        roc_auc_score(failed, [row[1] for row in out_of_fold(blocks, {1: failed}, tasks, seed)])
        for seed in range(SEEDS)
    ]
    print(f"AUROC over {SEEDS} seeds: {mean(areas):.3f} ({min(areas):.3f} to {max(areas):.3f})")

    trained = {"edition": "", "classifier": classifier.as_json(), "held_out": {}}
    annotator = LocalAnnotator(trained, {1: "Failed"})
    start = process_time()
    for first in range(0, len(runs), annotator.batch):
        asyncio.run(annotator.score(runs[first : first + annotator.batch]))
    print(f"scoring: {len(runs) / (process_time() - start):,.0f} conversations a CPU second")


if __name__ == "__main__":
    main()
