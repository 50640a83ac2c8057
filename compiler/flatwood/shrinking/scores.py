"""Each metric as a mean over rows or queries, so that one bound serves them all."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from flatwood.ir.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Score:
    """One model by one metric.

    values: (units,) whose mean is the metric. Where that is no plain mean, each is the metric plus the
        unit's influence on it, so that their mean varies between samples as the metric does.
    least, most: what a unit's value could have been: in general, or for a row of each class.
    """

    values: Floats
    least: Floats | float = 0.0
    most: Floats | float = 1.0


def accuracy(y: Ints, predicted: Ints) -> Score:
    """1 for each row whose class is predicted, else 0."""
    return Score(np.asarray(predicted == y, np.float64))


def balanced_accuracy(y: Ints, predicted: Ints) -> Score:
    """The mean recall of the classes, which must all occur in `y`."""
    sizes, is_right = np.bincount(y), predicted == y
    return _mean_of_parts(y, is_right[:, None], np.bincount(y, is_right) / sizes, np.diag(1 / sizes))


def auc(y: Ints, probabilities: Floats) -> Score:
    """The mean ROC AUC of each class against the rest, with DeLong's placements as the rows' credit.

    probabilities: (rows, classes). All classes must occur in `y`.
    """
    sizes = np.bincount(y)
    classes = np.array([1] if len(sizes) == 2 else range(len(sizes)))
    credit = rankdata(probabilities[:, classes], axis=0).astype(np.float64)
    for placed, k in zip(credit.T, classes, strict=True):
        for side in y == k, y != k:  # leaves the share of the other side that ranks lower
            placed[side] = (placed[side] - rankdata(placed[side])) / np.count_nonzero(~side)
    is_own = np.arange(len(sizes))[:, None] == classes
    credit = np.where(is_own[y], credit, 1 - credit)
    shares = 1 / np.where(is_own, sizes[classes], len(y) - sizes[classes])
    return _mean_of_parts(y, credit, credit.mean(axis=0, where=is_own[y]), shares)


def brier(y: Ints, probabilities: Floats) -> Score:
    """1 less the Brier score, scaled to 0 to 1. It falls if a model is too sure, or not sure enough."""
    errors = probabilities.astype(np.float64) - (y[:, None] == np.arange(probabilities.shape[1]))
    return Score(1 - (errors**2).sum(axis=1) / 2)


def r_squared(y: Floats, predicted: Floats) -> Score:
    """R^2, with each row's influence on both the error and the variance."""
    errors, spreads = (predicted - y) ** 2 / y.var(), (y - y.mean()) ** 2 / y.var()
    unexplained = errors.mean()
    return Score(1 - unexplained - (errors - unexplained * spreads), -np.inf, np.inf)


def by_query(values: Floats, query: Ints) -> Floats:
    """(queries,) with the same mean as a Score's values by row."""
    influences = np.bincount(query, values - values.mean())
    return np.asarray(values.mean() + influences * len(influences) / len(values))


def _mean_of_parts(y: Ints, credit: NDArray[Any], parts: Floats, shares: Floats) -> Score:
    """A metric that is the mean of several parts, such as the classes' recalls.

    credit: (rows, parts) from 0 to 1, what each row earns toward each part.
    shares: (classes, parts) how far one row of a class moves a part.
    """
    weights = shares * len(y) / len(parts)
    least = parts.mean() - weights @ parts
    return Score(least[y] + (weights[y] * credit).sum(axis=1), least, least + weights.sum(axis=1))
