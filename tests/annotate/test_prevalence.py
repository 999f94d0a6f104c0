import pytest

from benchmarks.prevalence_simulation import simulate
from mulligan.annotate.prevalence import prevalence
from mulligan.core.statistics import wilson

IDS = [str(number) for number in range(1000)]


@pytest.mark.parametrize(
    ("annotator", "rate", "size", "widest"),
    [
        ("eager", 0.1, 100, 0.85),
        ("timid", 0.3, 20, 0.85),
        ("misses 30%", 0.02, 50, 0.95),
        ("patchy", 0.1, 50, 0.9),
        ("noise", 0.005, 30, 1.03),
    ],
)
def test_the_interval_holds_the_truth_and_good_scores_narrow_it(annotator, rate, size, widest):
    outcome = simulate(annotator, rate, size, draws=500, corpus=600)
    assert outcome.coverage >= 0.93
    assert outcome.width < widest


def test_scores_that_overstate_are_corrected():
    scores = {id: float(int(id) % 10 < 3) for id in IDS}
    sample = {id: int(id) % 10 < 2 for id in IDS[:100]}
    raw, found = prevalence(IDS, scores, {}), prevalence(IDS, scores, sample)
    assert (raw.method, raw.value) == ("uncorrected", 0.3)
    assert (found.method, found.value) == ("corrected", pytest.approx(0.2))
    own = wilson(0.2, 100)
    assert found.high - found.low < own.high - own.low


def test_unscored_is_not_zero():
    found = prevalence(IDS, dict.fromkeys(IDS[:100], 0.9), {})
    assert (found.value, found.scored, found.unscored) == (1, 100, 900)
    assert prevalence(IDS, {}, {}) is None


@pytest.mark.parametrize("score", [lambda n: 0.3, lambda n: float(n % 4 != 0)])
def test_constant_or_backward_scores_leave_the_samples_own_rate(score):
    sample = {id: int(id) % 4 == 0 for id in IDS[:40]}
    found = prevalence(IDS, {id: score(int(id)) for id in IDS}, sample)
    assert (found.method, found.value) == ("sample", 0.25)
