import numpy as np
import pytest
from scipy import stats

from flatwood.errors import DataError
from flatwood.ranking import compare
from flatwood.ranking.intervals import interval

pytestmark = pytest.mark.slow

N_SAMPLES = 500
# 2.5%, and the most that chance adds to it in that many samples.
MOST_MISSES = stats.binom.ppf(0.999, N_SAMPLES, 0.025)
# The values that a query can have, their chances, and their limits.
POPULATIONS = {
    "ndcg": (np.linspace(0, 1, 8), [0.3, 0, 0.05, 0.1, 0.15, 0.15, 0.15, 0.1], (0, 1)),
    "coin": ([0, 1], [0.5, 0.5], (0, 1)),
    "nearly perfect": ([0, 0.9, 1], [0.04, 0.16, 0.8], (0, 1)),
    "mostly tied": ([-0.4, 0, 1], [0.01, 0.94, 0.05], (-1, 1)),
    "small wins, rare disasters": ([-1, 0.01, 0.02], [0.03, 0.5, 0.47], (-1, 1)),
}


def most_misses(found, mean):
    return max(sum(i.low > mean for i in found), sum(i.high < mean for i in found))


@pytest.mark.parametrize("n_queries", [1, 2, 3, 5, 10, 30, 300])
@pytest.mark.parametrize("name", POPULATIONS)
def test_each_end_is_seldom_wrong(name, n_queries):
    values, chances, limits = POPULATIONS[name]
    samples = np.random.default_rng(0).choice(values, (N_SAMPLES, n_queries), p=chances)
    found = [interval(sample, limits) for sample in samples.astype(float)]
    assert all(limits[0] <= i.low < i.high <= limits[1] for i in found)
    assert most_misses(found, np.dot(values, chances)) <= MOST_MISSES


@pytest.mark.parametrize(("n_queries", "widest"), [(10, np.inf), (30, np.inf), (200, 1.6), (600, 1.45)])
def test_differences_with_a_heavy_tail_are_covered_and_not_much_more(n_queries, widest):
    rng = np.random.default_rng(0)
    differences = (0.02 * rng.lognormal(size=100_000) - 0.03).clip(max=0.5) * (rng.random(100_000) < 0.5)
    samples = rng.choice(differences, (N_SAMPLES, n_queries))
    found = [compare([np.full(n_queries, 0.5), 0.5 + sample])[1].difference for sample in samples]
    assert most_misses(found, differences.mean()) <= MOST_MISSES
    assert np.mean([i.high - i.low for i in found]) < widest * 2 * 1.96 * differences.std() / n_queries**0.5


def test_a_few_small_wins_do_not_rule_out_a_disaster():
    found = compare([np.full(30, 0.5), np.full(30, 0.51)])[1].difference
    assert found.low < -0.1


def test_values_without_limits_need_twenty_queries():
    samples = np.random.default_rng(0).lognormal(size=(N_SAMPLES, 20))
    found = [interval(sample, None) for sample in samples]
    assert all(i.low < i.mean < i.high for i in found)
    assert most_misses(found, np.exp(0.5)) <= MOST_MISSES
    (few,) = compare(samples[0, :19])
    assert np.isnan([few.value.low, few.value.high]).all()


@pytest.mark.parametrize(("hits", "n_queries"), [(0, 1), (2, 3), (0, 40), (25, 60)])
def test_hits_and_misses_get_the_exact_binomial_interval(hits, n_queries):
    found = compare(np.arange(n_queries) < hits)[0].value
    assert (found.low, found.high) == pytest.approx(
        stats.binomtest(hits, n_queries).proportion_ci(), abs=0.01
    )


def test_many_queries_get_an_interval_about_as_narrow_as_students():
    values = np.random.default_rng(0).random(2000)
    found = compare(values)[0].value
    assert found.high - found.low == pytest.approx(2 * 1.96 * stats.sem(values), rel=0.06)


def test_pairing_finds_a_difference_that_the_separate_intervals_hide():
    baseline = np.random.default_rng(0).uniform(0.01, 0.97, 100)
    first, second = compare([baseline, baseline + np.repeat([0.03, -0.01, 0], [60, 30, 10])])
    assert first.value.high > second.value.mean
    assert 0 < second.difference.low < 0.015 < second.difference.high
    assert (second.wins, second.losses, second.ties) == (60, 30, 10)


def test_models_that_tie_on_every_query_may_still_differ_on_others():
    found = compare(np.full((2, 40), 0.5))[1].difference
    unseen = 1 - 0.025 ** (1 / 40)
    assert (found.low, found.mean, found.high) == pytest.approx((-unseen, 0, unseen), abs=0.005)


@pytest.mark.parametrize("values", [[], [0.5, np.nan], np.zeros((2, 2, 2))])
def test_what_is_not_a_value_for_each_query_is_refused(values):
    with pytest.raises(DataError, match="a finite value for each model and query"):
        compare(values)
