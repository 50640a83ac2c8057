"""The saddlepoint formula, against the cases that are known exactly and against resampling."""

import numpy as np
import pytest
from scipy.stats import beta

from flatwood.ranking.gaffke import upper_bound


@pytest.mark.parametrize("risk", [0.025, 1e-4])
@pytest.mark.parametrize(("n", "ones"), [(1, 0), (3, 2), (50, 0), (1200, 1), (1200, 30), (100_000, 50_000)])
def test_zeros_and_ones_get_clopper_and_pearson_s_bound(n, ones, risk):
    bound = upper_bound(1.0 * (np.arange(n) < ones), 1, risk)
    assert 0.9 * risk < beta.sf(bound, ones + 1, n - ones) < 1.001 * risk


@pytest.mark.parametrize("n", [2, 10, 60])
def test_other_values_get_the_quantile_of_their_resamples(n):
    rng = np.random.default_rng(n)
    values = 3 * rng.beta(0.3, 2, n) - 1
    means = rng.dirichlet(np.ones(n + 1), 50_000) @ np.append(values, 2)
    assert np.mean(means > upper_bound(values, 2, 0.025)) == pytest.approx(0.025, abs=0.003)


def test_values_at_the_limit_leave_no_room():
    assert upper_bound(np.ones(5), 1, 0.025) == 1
