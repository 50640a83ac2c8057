"""Confidence intervals for means over queries, by the Poisson bootstrap.

Each query gets an independent Poisson(1) weight in each resample, so one pass is enough. All
models share the weights, which pairs their differences.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, stdtrit

from flatwood.ir.arrays import Floats

LEVEL = 0.95
N_RESAMPLES = 2000
QUERIES_AT_ONCE = 512


@dataclass(frozen=True)
class Interval:
    """A mean and its 95% interval, whose ends are NaN if there is only one query."""

    mean: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.mean:{spec}} [{self.low:{spec}}, {self.high:{spec}}]"


@dataclass(frozen=True)
class Comparison:
    """One model, and how it differs from the baseline: on average, and by number of queries."""

    value: Interval
    difference: Interval
    wins: int
    losses: int
    ties: int


def compare(per_query: ArrayLike, seed: int = 0) -> list[Comparison]:
    """Compare each row of a (models, queries) array with the first."""
    values = np.atleast_2d(np.asarray(per_query, np.float64))
    differences = values - values[0]
    found = intervals(np.vstack([values, differences]), seed)
    return [
        Comparison(value, difference, *(int(np.sum(np.sign(row) == sign)) for sign in (1, -1, 0)))
        # Rounding keeps the last bits of a tie's average from counting as a win.
        for value, difference, row in zip(found, found[len(values) :], differences.round(12), strict=False)
    ]


def intervals(values: Floats, seed: int = 0) -> list[Interval]:
    """An interval for the mean of each row of a (series, queries) array."""
    n_queries = values.shape[1]
    if n_queries < 2:
        return [Interval(float(row[0]), np.nan, np.nan) for row in values]
    rng = np.random.default_rng(seed)
    sums, totals = np.zeros((len(values), N_RESAMPLES)), np.zeros(N_RESAMPLES)
    for start in range(0, n_queries, QUERIES_AT_ONCE):
        block = values[:, start : start + QUERIES_AT_ONCE]
        weights = rng.poisson(1, (block.shape[1], N_RESAMPLES))
        sums += block @ weights
        totals += weights.sum(axis=0)
    means = sums[:, totals > 0] / totals[totals > 0]
    # Plain percentiles are too narrow for few queries. This is Hesterberg's expanded interval (2015).
    tail = ndtr(np.sqrt(n_queries / (n_queries - 1)) * stdtrit(n_queries - 1, (1 - LEVEL) / 2))
    bounds = np.quantile(means, [tail, 1 - tail], axis=1)
    return [Interval(*figures) for figures in np.vstack([values.mean(axis=1), bounds]).T.tolist()]
