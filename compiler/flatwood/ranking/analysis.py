"""What a model's quality and cost come from: its trees and its features."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from flatwood import ir
from flatwood.errors import UnsupportedModelError
from flatwood.ir.arrays import Floats, Ints, offsets_of
from flatwood.ir.forest import NODE_FIELDS
from flatwood.ranking.groups import order_within
from flatwood.ranking.metrics import Judgements, Metric

# From an array or a DataFrame to (rows,) scores.
Scorer: TypeAlias = Callable[[Any], Floats]

TIMED_PASSES = 3


def ranking_scorer(predictor: Any) -> Scorer:
    """The scores by which a compiled model's `rank` orders rows."""
    if not hasattr(predictor, "rank"):
        raise UnsupportedModelError(
            f"this {predictor.info['source']['estimator']} gives several scores for a row, so it has no "
            "one ranking; train a regressor, a ranker or a classifier of two classes"
        )
    methods = "predict_proba", "decision_function", "score_samples", "predict"
    method = getattr(predictor, next(name for name in methods if hasattr(predictor, name)))

    def score(X: Any) -> Floats:
        scores: Floats = method(X)
        return scores if scores.ndim == 1 else scores[:, -1]

    return score


def is_sum_of_trees(model: ir.Model) -> bool:
    """Whether the model's first trees rank rows by themselves."""
    return len(model.forests) == len(model.scorers) and not any(f.tree_output.any() for f in model.forests)


def first_trees(model: ir.Model, share: float) -> ir.Model:
    """A sum of trees cut to the first `share` of each forest. Its order of rows is right, not its scale."""

    def cut(forest: ir.Forest) -> ir.Forest:
        count = max(1, round(share * forest.n_trees))
        nodes = np.flatnonzero(forest.tree < count)
        arrays = {name: getattr(forest, name)[nodes] for name in NODE_FIELDS}
        linear = forest.linear and forest.linear.take(nodes)
        return replace(forest, tree_output=forest.tree_output[:count], linear=linear, **arrays)

    return replace(model, scorers=tuple(map(cut, model.forests)))


def seconds_per_query(score: Scorer, X: Any, query: Ints) -> float:
    """The mean time of one call on one query's rows, on one thread, in the quickest of a few passes."""
    order, offsets = np.argsort(query, kind="stable"), offsets_of(np.bincount(query))
    batches = [X.take(rows, axis=0) for rows in np.split(order, offsets[1:-1])]
    times = []
    for _ in range(TIMED_PASSES):
        started = time.perf_counter()
        for batch in batches:
            score(batch)
        times.append(time.perf_counter() - started)
    return min(times) / len(batches)


def importances(score: Scorer, X: Any, judgements: Judgements, metric: Metric, seed: int = 0) -> Floats:
    """(features,) how far the metric falls when one feature is shuffled within every query."""
    rng, query = np.random.default_rng(seed), judgements.query
    donor = np.empty(len(query), np.intp)
    donor[np.argsort(query, kind="stable")] = order_within(query, rng.random(len(query)))
    shuffled, baseline, falls = X.copy(), judgements.mean(metric, score(X)), []
    for column in range(X.shape[1]):
        key = (slice(None), column) if isinstance(X, np.ndarray) else X.columns[column]
        shuffled[key] = getattr(X[key], "array", X[key])[donor]
        falls.append(baseline - judgements.mean(metric, score(shuffled)))
        shuffled[key] = X[key]
    return np.array(falls)
