"""Confidence intervals for means over queries, which hold for any number of queries.

A plain bootstrap cannot resample what it never saw, so it is too sure of few queries, and of two
models that happened to tie. This is Gaffke's bound (2005): a Bayesian bootstrap with one more query,
which has the highest possible value for the upper end and the lowest for the lower end. For values
of 0 and 1 it is Clopper and Pearson's interval, and for many queries it nears Student's.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from flatwood.errors import DataError
from flatwood.ir.arrays import Floats

LEVEL = 0.95
N_RESAMPLES = 4000
QUERIES_AT_ONCE = 256
# Fewer values say too little about how far others may lie.
FEWEST_WITHOUT_LIMIT = 20
UNLIMITED = (-np.inf, np.inf)


@dataclass(frozen=True)
class Interval:
    """A mean and its 95% interval. Each end is wrong at most 2.5% of the time, or is NaN."""

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, mean: float, lows: Floats, highs: Floats) -> Self:
        """lows, highs: (resamples,) from `resampled_means`."""
        tail = (1 - LEVEL) / 2
        return cls(float(mean), float(np.quantile(lows, tail)), float(np.quantile(highs, 1 - tail)))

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
    """Compare each row of a (models, queries) array with the first.

    The values are taken to be a metric's, which runs from 0 to 1, unless one lies outside that range.
    """
    values = np.atleast_2d(np.asarray(per_query, np.float64))
    if values.ndim != 2 or not values.size or not np.isfinite(values).all():
        raise DataError(f"expected a finite value for each model and query, got shape {values.shape}")
    differences = values - values[0]
    is_metric = values.min() >= 0 and values.max().round(12) <= 1
    own = intervals(values, seed, (0, 1) if is_metric else UNLIMITED)
    paired = [Interval(0, 0, 0), *intervals(differences[1:], seed, (-1, 1) if is_metric else UNLIMITED)]
    return [
        Comparison(value, difference, *(int(np.sum(np.sign(row) == sign)) for sign in (1, -1, 0)))
        # Rounding keeps the last bits of a tie's average from counting as a win.
        for value, difference, row in zip(own, paired, differences.round(12), strict=True)
    ]


def intervals(values: Floats, seed: int = 0, limits: tuple[float, float] = UNLIMITED) -> list[Interval]:
    """An interval for the mean of each row of a (series, queries) array."""
    lows, highs = resampled_means(values, np.random.default_rng(seed), limits)
    return [Interval.of(*figures) for figures in zip(values.mean(axis=1), lows, highs, strict=True)]


def resampled_means(
    values: Floats, rng: np.random.Generator, limits: tuple[float, float]
) -> tuple[Floats, Floats]:
    """Two (series, resamples) arrays of means: with one more query at the lower limit, and at the upper.

    limits: the least and the most that a value can be. No interval is certain without them: an infinite
        one is replaced by a guess, as far beyond the values as they are spread.
    """
    n_queries = values.shape[1]
    extra = rng.standard_exponential(N_RESAMPLES)
    sums, totals = np.zeros((len(values), N_RESAMPLES)), extra.copy()
    for start in range(0, n_queries, QUERIES_AT_ONCE):
        block = values[:, start : start + QUERIES_AT_ONCE]
        weights = rng.standard_exponential((block.shape[1], N_RESAMPLES))
        sums += block @ weights
        totals += weights.sum(axis=0)
    least, most = values.min(axis=1, keepdims=True), values.max(axis=1, keepdims=True)
    spread = most - least if n_queries >= FEWEST_WITHOUT_LIMIT else np.nan
    lowest = limits[0] if np.isfinite(limits[0]) else least - spread
    highest = limits[1] if np.isfinite(limits[1]) else most + spread
    return (sums + lowest * extra) / totals, (sums + highest * extra) / totals
