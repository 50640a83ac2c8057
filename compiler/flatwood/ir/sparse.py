"""Scorers for very wide rows that are mostly zero. Their C twins are linear/sparse.h and low_rank.h.

`scores` takes CSR rows over the scorer's features. Every sum starts at 0 and follows the stored
entries in order, as SciPy's products do. SciPy is imported on use: few models need it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from typing_extensions import override

from flatwood.ir.arrays import Floats, Ints, Slots, ensure, group_positions, to_float32
from flatwood.ir.steps import Reader
from flatwood_runtime.ordering import best_columns

Csr: TypeAlias = Any

# A low-rank scorer's factors are widened to float64 this many items at a time.
ITEM_BLOCK = 4096
MAX_DENSE_WEIGHTS = 1 << 25


def as_csr(*arguments: Any, **options: Any) -> Csr:
    """SciPy's `csr_array`, imported on first use."""
    from scipy.sparse import csr_array

    return csr_array(*arguments, **options)


def used_columns(X: Csr) -> tuple[Csr, Ints]:
    """X without its empty columns, its entries in the same order, and the columns that are left."""
    used, indices = np.unique(X.indices, return_inverse=True)
    return as_csr((X.data, indices, X.indptr), shape=(X.shape[0], len(used))), used


@dataclass(frozen=True, eq=False)
class SparseScorer:
    """A scorer whose cost follows the features that are not 0.

    results: (outputs,) slots.
    features: (n,) slots.
    """

    results: Slots
    features: Slots

    @property
    def reads(self) -> Slots:
        """The slots that the scores depend on."""
        return self.features

    def scores(self, X: Csr) -> Floats:
        """(rows, outputs) the scores of CSR rows over the features."""
        raise NotImplementedError

    def evaluate(self, read: Reader) -> Floats:
        """(rows, outputs) float64 scores."""
        with np.errstate(all="ignore"):
            return self.scores(as_csr(read(self.features))).astype(np.float64)


@dataclass(frozen=True, eq=False)
class Gate:
    """Scores groups of outputs, and keeps the best `n_kept`. Of equal groups, the first is better.

    weights: (n, groups) CSR.
    intercept: (groups,) float64.
    group: (outputs,) the group of each output.
    """

    weights: Csr
    intercept: Floats
    group: Ints
    n_kept: int

    def __post_init__(self) -> None:
        _ensure_weights(self.weights, self.intercept)
        ensure(np.array_equal(np.unique(self.group), np.arange(len(self.intercept))), "a group is empty")
        ensure(0 < self.n_kept <= len(self.intercept), "a gate keeps more groups than it has, or none")

    def choose(self, X: Csr) -> tuple[Ints, Floats]:
        """The groups that each row keeps and their scores, both (rows, n_kept)."""
        scores = _weighted_sums(X, self.weights, self.intercept)
        kept = best_columns(scores, self.n_kept)
        return kept, np.take_along_axis(scores, kept, 1)


@dataclass(frozen=True, eq=False)
class SparseLinear(SparseScorer):
    """A weighted sum for each output, with the intercept added last.

    weights: (n, outputs) CSR.
    intercept: (outputs,). The sums are in its type.
    gate: if given, an output in a kept group then gains that group's score. The others are -inf.
    slack: as in `Linear`.
    """

    weights: Csr
    intercept: Floats
    gate: Gate | None = None
    slack: float = 0.0

    def __post_init__(self) -> None:
        ensure(self.weights.shape == (len(self.features), len(self.results)), "weights have the wrong shape")
        _ensure_weights(self.weights, self.intercept)
        if self.gate:
            fits = (self.gate.weights.shape[0], len(self.gate.group)) == self.weights.shape
            ensure(fits, "a gate does not fit its scorer")

    @override
    def scores(self, X: Csr) -> Floats:
        if self.gate is None:
            return _weighted_sums(X, self.weights, self.intercept)
        scores = np.full((X.shape[0], len(self.results)), -np.inf)
        for rows, outputs, block in self.kept_scores(X):
            scores[np.ix_(rows, outputs)] = block
        return scores

    def kept_scores(self, X: Csr) -> Iterator[tuple[Ints, Ints, Floats]]:
        """For each group that some rows keep: those rows, its outputs, and the (rows, outputs) scores."""
        assert self.gate
        kept, gains = (chosen.ravel() for chosen in self.gate.choose(X))
        X, used = used_columns(X)
        weights, members = self.weights[used].tocsc(), group_positions(self.gate.group)
        for choices in group_positions(kept):
            rows, outputs = choices // self.gate.n_kept, members[kept[choices[0]]]
            sums = _weighted_sums(X[rows], weights[:, outputs].tocsr(), self.intercept[outputs])
            yield rows, outputs, sums + gains[choices, None]


@dataclass(frozen=True, eq=False)
class LowRank(SparseScorer):
    """Scores items for a history of items: `history @ factors @ factors.T`, but -inf for its own items.

    The history and its product with the factors are rounded to float32, and the sums are in float64.

    factors: (items, rank) float32.
    fallback: (items,) float64, the scores for a history of zeros.
    """

    factors: Floats
    fallback: Floats

    def __post_init__(self) -> None:
        sizes = {len(self.results), len(self.features), len(self.factors), len(self.fallback)}
        ensure(len(sizes) == 1, "expected factors and a fallback score for each item")
        ensure(self.factors.dtype == np.float32 and self.factors.ndim == 2, "expected float32 factors")
        ensure(np.abs(self.factors).max() <= 2**20, "a factor is huge or NaN")
        ensure(np.isfinite(self.fallback).all(), "a fallback score is not finite")

    @override
    def scores(self, X: Csr) -> Floats:
        history, used = used_columns(X)
        history.data = to_float32(history.data)
        tastes = as_csr(to_float32(history @ self.factors[used].astype(np.float64)))
        scores = np.empty(X.shape)
        for start in range(0, len(self.factors), ITEM_BLOCK):
            items = slice(start, start + ITEM_BLOCK)
            scores[:, items] = tastes @ np.ascontiguousarray(self.factors[items].T, np.float64)
        users, seen = X.nonzero()
        scores[users, seen] = -np.inf
        scores[np.bincount(users, minlength=len(scores)) == 0] = self.fallback
        return scores


def _weighted_sums(X: Csr, weights: Csr, intercept: Floats) -> Floats:
    X, used = used_columns(X)
    X.data = X.data.astype(intercept.dtype)  # `astype` on the matrix would sort its entries
    weights = weights[used].astype(intercept.dtype)
    # Both products give the same bits. The dense one is faster where the rows share their columns.
    is_shared = 2 * len(used) < X.nnz and len(used) * len(intercept) <= MAX_DENSE_WEIGHTS
    sums: Floats = (X @ weights.toarray() if is_shared else (X @ weights).toarray()) + intercept
    return sums


def _ensure_weights(weights: Csr, intercept: Floats) -> None:
    ensure(intercept.shape == weights.shape[1:], "expected one intercept for each output")
    outputs, starts = weights.indices, weights.indptr
    in_range = not len(outputs) or (outputs.min() >= 0 and outputs.max() < len(intercept))
    in_order = starts[0] == 0 and starts[-1] == len(outputs) and (np.diff(starts) >= 0).all()
    ensure(in_range and in_order and as_csr(weights).has_canonical_format, "its sparse weights are malformed")
    ensure(np.isfinite(weights.data).all() and np.isfinite(intercept).all(), "a weight is not finite")
