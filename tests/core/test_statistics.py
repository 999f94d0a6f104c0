from itertools import product
from random import Random
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mulligan.core import statistics
from mulligan.core.statistics import Score

scores = st.integers(1, 20).flatmap(lambda n: st.builds(Score, st.integers(0, n), st.just(n)))
fives = st.builds(Score, st.integers(0, 5), st.just(5))


@given(scores)
def test_wilson_matches_scipy(score):
    expected = stats.binomtest(*score).proportion_ci(method="wilson")
    found = statistics.wilson(float(score.rate), score.graded)
    assert (found.low, found.high) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("freedom", [1, 2, 3, 4, 9, 39, 1000])
def test_student_t_matches_scipy(freedom):
    assert statistics.student_t(freedom) == pytest.approx(stats.t.ppf(0.975, freedom))


@given(scores, scores)
def test_fisher_matches_scipy(before, after):
    table = [[side.passed, side.graded - side.passed] for side in (after, before)]
    expected = stats.fisher_exact(table, alternative="less").pvalue
    assert statistics.fisher_drop(before, after) == pytest.approx(expected)
    assert statistics.shuffle_drop([(before, after)]) == pytest.approx(expected)


@given(st.lists(st.tuples(fives, fives), min_size=1, max_size=8))
def test_sign_flips_match_enumeration(pairs):
    changes = [after.passed - before.passed for before, after in pairs]
    sums = [sum(flipped) for flipped in product(*((change, -change) for change in changes))]
    assert statistics.sign_flip_drop(pairs) == pytest.approx(fmean(s <= sum(changes) for s in sums))


def test_a_large_benchmark_is_approximated_closely():
    down, up = (Score(1, 1), Score(0, 1)), (Score(0, 1), Score(1, 1))
    found = statistics.paired_p_value([down] * 2070 + [up] * 1930)
    assert found == pytest.approx(stats.binomtest(1930, 4000).pvalue, rel=0.01)


def test_more_trials_of_one_task_do_not_make_a_sample():
    assert statistics.paired_p_value([(Score(50, 50), Score(0, 50))]) == 1
    assert statistics.mean_over_tasks([1.0], 50) == statistics.wilson(1, 1)


def test_unequal_numbers_of_trials_do_not_look_like_a_drop():
    pairs = [(Score(1, 1), Score(4, 5))] * 12
    assert statistics.sign_flip_drop(pairs) < 0.001
    assert statistics.paired_p_value(pairs) > 0.05


@given(st.lists(st.tuples(scores, scores), min_size=1, max_size=12))
def test_an_interval_holds_its_value_and_is_never_a_point(pairs):
    rates = [float(before.rate) for before, _ in pairs]
    rate = statistics.mean_over_tasks(rates, sum(before.graded for before, _ in pairs))
    change = statistics.paired_difference(pairs)
    assert 0 <= rate.low <= rate.value <= rate.high <= 1 and rate.low < rate.high
    assert -1 <= change.low <= change.value <= change.high <= 1 and change.low < change.high


@pytest.mark.parametrize("tasks", [3, 10, 40])
@pytest.mark.parametrize(("a", "b"), [(0.3, 0.3), (1, 1), (1.8, 0.2), (20, 20)])
def test_the_pass_rates_interval_covers_the_truth(tasks, a, b):
    random, covered = Random(1), 0
    for _ in range(400):
        chances = [random.betavariate(a, b) for _ in range(tasks)]
        rates = [fmean(random.random() < chance for _ in range(5)) for chance in chances]
        estimate = statistics.mean_over_tasks(rates, tasks * 5)
        covered += estimate.low <= a / (a + b) <= estimate.high
    assert covered / 400 >= 0.92


def test_pass_hat_k_stops_at_the_fewest_trials():
    assert statistics.pass_hat_k([Score(2, 4), Score(2, 2)]) == pytest.approx([0.75, 7 / 12])
