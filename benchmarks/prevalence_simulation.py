"""How often a rate's 95% interval holds the truth, and how wide it is.

Each draw makes a corpus, has a biased annotator score it, labels a random sample, and calls
`prevalence` as `modes list` does. The truth is the rate that the corpus was drawn at.

    python benchmarks/prevalence_simulation.py [--draws 1000] [--corpus 1000]
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from math import exp
from random import Random

from mulligan.annotate.prevalence import prevalence

ANNOTATORS: dict[str, Callable[[Random, bool], float | None]] = {
    "eager": lambda r, present: float(r.random() < (0.95 if present else 0.08)),
    "timid": lambda r, present: 0.6 / (1 + exp(2 - 3 * present - r.gauss(0, 1))),
    "misses 30%": lambda r, present: float(present and r.random() < 0.7),
    "patchy": lambda r, present: (
        None if r.random() < (0.4 if present else 0.1) else 0.2 + 0.5 * present + 0.3 * r.random()
    ),
    "noise": lambda r, present: r.random(),
}
RATES = (0.005, 0.02, 0.1, 0.3)
SAMPLES = (20, 50, 200)
_POOL = 20_000


@dataclass(frozen=True)
class Outcome:
    coverage: float
    width: float
    """The mean width, as a share of that from the sample alone."""


def simulate(annotator: str, rate: float, size: int, draws: int, corpus: int = 1000) -> Outcome:
    random = Random(f"{annotator} {rate} {size}")
    ids = [str(number) for number in range(corpus)]
    # Drawing from a large pool of ready scores is many times quicker than making each anew.
    pool = [
        (present, ANNOTATORS[annotator](random, present))
        for present in (number < round(rate * _POOL) for number in range(_POOL))
    ]
    covered, width, own_width = 0, 0.0, 0.0
    for _ in range(draws):
        drawn = random.choices(pool, k=corpus)
        scores = {id: score for id, (_, score) in zip(ids, drawn, strict=True) if score is not None}
        sample = {id: present for id, (present, _) in zip(ids[:size], drawn, strict=False)}
        found = prevalence(ids, scores, sample)
        own = prevalence(ids[:size], {}, sample)
        assert found
        assert own
        covered += found.low <= rate <= found.high
        width += found.high - found.low
        own_width += own.high - own.low
    return Outcome(covered / draws, width / own_width)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--corpus", type=int, default=1000)
    options = parser.parse_args()
    print("| True rate | Sample | " + " | ".join(ANNOTATORS) + " |")
    print("|---" * (len(ANNOTATORS) + 2) + "|")
    for rate in RATES:
        for size in SAMPLES:
            outcomes = [simulate(a, rate, size, options.draws, options.corpus) for a in ANNOTATORS]
            cells = " | ".join(f"{each.coverage:.1%}, {each.width:.2f}" for each in outcomes)
            print(f"| {rate:.1%} | {size} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
