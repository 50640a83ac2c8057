"""Checks `top_k`, which never holds all the scores, and in some kernels never computes them."""

from typing import Any

import numpy as np

from flatwood.checking.rows.cases import Case, take_rows
from flatwood.errors import MismatchError
from flatwood.ir import Model
from flatwood_runtime.ordering import TOP_BY, best_allowed

# These skip scores, so they get every row. The others share one way of choosing, and get a few.
SELECTING_STRATEGIES, FEW_ROWS = ("sparse", "gated", "low-rank"), 8
K = 10


def check_top_k(model: Model, predictor: Any, case: Case, isa: str) -> None:
    """Compares `top_k` with the best of the file's own scores, which have passed their own check."""
    if case.X is None or not hasattr(predictor, "top_k"):
        return
    several = [name for name, o in model.outputs.items() if len(o.slots) > 1 and not (o.labels or o.split)]
    X = case.X if predictor.info["strategy"] in SELECTING_STRATEGIES else take_rows(case.X, 0, FEW_ROWS)
    scores = getattr(predictor, min(several, key=TOP_BY.index))(X)
    is_named = isinstance(model.classes, np.ndarray) and len(model.classes) == scores.shape[1]
    labels = predictor.classes_ if is_named else np.arange(scores.shape[1])
    for mask in (None, np.arange(scores.shape[1]) % 3 > 0):
        best, expected = best_allowed(scores, K, mask)
        got_labels, got = predictor.top_k(X, K, allowed=mask)
        same = (got_labels == labels[best]) & ((got == expected) | np.isnan(expected))
        for row in np.flatnonzero(~same.all(axis=1))[:1].tolist():
            raise MismatchError(
                f"top_k differs from the best of all scores at {case.place(row)} ({case.form}, {isa}): "
                f"expected {labels[best[row]].tolist()}, got {got_labels[row].tolist()}"
            )
