"""Puts scores in order. Higher is better, ties keep their input order, and NaN comes last."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from flatwood_runtime.native import Array

# From here on, a plain stable sort is no longer the quickest way.
_MANY_SCORES = 1000


def rank_output(widths: Mapping[str, int], n_targets: int) -> str:
    """The output that `rank` goes by, or "". `widths` has those that are one array of scores."""
    # Two probabilities are one score: that of the second class.
    if widths.get("predict_proba") == 2 and n_targets == 1:
        return "predict_proba"
    names = "decision_function", "score_samples", "predict", "raw_scores"
    return next((name for name in names if widths.get(name) == 1), "")


def top_output(widths: Mapping[str, int]) -> str:
    """The output that `top_k` goes by, or "". `widths` is as for `rank_output`."""
    names = "predict_proba", "decision_function", "predict", "raw_scores"
    return next((name for name in names if widths.get(name, 0) > 1), "")


def top_labels(best: Array, classes: Any, width: int) -> Array:
    """What `top_k` calls the outputs at these positions: their classes, if each output has one."""
    return classes.take(best) if isinstance(classes, np.ndarray) and len(classes) == width else best


def best_rows(scores: Array, k: int | None, qid: Any) -> Array:
    """Row indices, query after query in order of first appearance, at most `k` for each."""
    if k is not None:
        _check_count(k)
        if qid is None and len(scores) >= _MANY_SCORES:
            return best_columns(scores[None], k).ravel()
    order = _ascending(-scores)
    if qid is None:
        return order if k is None else order[:k]
    query = _number_queries(np.asarray(qid), len(scores))
    order = order[np.argsort(query[order], kind="stable")]
    if k is None:
        return order
    sizes = np.bincount(query)
    return order[np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes) < k]


def best_columns(scores: Array, k: int) -> Array:
    """(rows, min(k, columns)): the positions of each row's best scores."""
    _check_count(k)
    keys = -scores
    if not 0 < 8 * k < scores.shape[1] or np.isnan(keys).any():
        return np.argsort(keys, axis=1, kind="stable")[:, :k]
    cut = np.partition(keys, k - 1, axis=1)[:, k - 1, None]
    better, tied = keys < cut, keys == cut
    tied &= tied.cumsum(axis=1, dtype=np.int32) <= k - better.sum(axis=1, keepdims=True)
    chosen = np.nonzero(better | tied)[1].reshape(len(scores), k)
    return np.take_along_axis(chosen, np.argsort(np.take_along_axis(keys, chosen, 1), kind="stable"), 1)


def allowed_mask(allowed: Any, width: int) -> Array | None:
    """`allowed` as contiguous (width,) bool."""
    if allowed is None:
        return None
    mask = np.ascontiguousarray(allowed)
    if mask.dtype != bool or mask.shape != (width,):
        raise ValueError(
            f"expected `allowed` to hold True or False for each of {width:,} outputs, got {mask.dtype} of "
            f"shape {mask.shape}; for a list of labels, pass np.isin(classes_, labels)"
        )
    return mask


def count_best(k: int, width: int, mask: Array | None) -> int:
    """How many of the best `k` there are."""
    _check_count(k)
    return min(operator.index(k), width if mask is None else int(np.count_nonzero(mask)))


def best_allowed(scores: Array, k: int, mask: Array | None) -> tuple[Array, Array]:
    """The positions and the values of each row's best scores among the columns that `mask` allows."""
    best = best_columns(scores, k) if mask is None else np.flatnonzero(mask)[best_columns(scores[:, mask], k)]
    return best, np.take_along_axis(scores, best, 1)


def _ascending(keys: Array) -> Array:
    """A stable argsort. NumPy's unstable sorts use vectors, and are faster even with the ties to repair."""
    if not _MANY_SCORES <= len(keys) < 1 << 31:
        return keys.argsort(kind="stable")
    order = keys.argsort()
    ordered = keys[order]
    starts_run = (ordered[1:] != ordered[:-1]) & (ordered[:-1] == ordered[:-1])
    if starts_run.all():
        return order
    order[1:] += starts_run.cumsum() << 32
    order.sort()
    return order & 0xFFFFFFFF


def _check_count(k: int) -> None:
    if operator.index(k) < 0:
        raise ValueError(f"expected k of 0 or more, got {k}")


def _number_queries(qid: Array, n_rows: int) -> Array:
    """For each row, the number of its query, in a type small enough for a radix sort."""
    if qid.shape != (n_rows,):
        raise ValueError(f"expected one qid for each of {n_rows} rows, got shape {qid.shape}")
    # A query's rows usually lie together, so only the first of each run is looked up.
    starts = np.flatnonzero(np.concatenate([[n_rows > 0], qid[1:] != qid[:-1]]))
    _, first, place = np.unique(qid[starts], return_index=True, return_inverse=True)
    numbers = np.argsort(np.argsort(first)).astype(np.uint16 if len(first) < 1 << 16 else np.intp)
    return np.repeat(numbers[place], np.diff(starts, append=n_rows))
