"""Checks `top_k`, which never holds all the scores, and in some kernels never computes them."""

from typing import Any

import numpy as np

from flatwood.checking.rows.cases import Case, take_rows
from flatwood.errors import MismatchError
from flatwood.ir import Model
from flatwood_runtime.ordering import best_allowed
from flatwood_runtime.outputs import top_labels, top_output

# These skip scores, so they get every row. The others share one way of choosing, and get a few.
SELECTING_STRATEGIES, FEW_ROWS = ("sparse", "gated", "low-rank"), 8
K = 10


def check_top_k(model: Model, predictor: Any, case: Case, isa: str) -> None:
    """Compares `top_k` with the best of the file's own scores, which have passed their own check."""
    if case.X is None or not hasattr(predictor, "top_k"):
        return
    widths = {name: len(o.slots) for name, o in model.outputs.items() if not (o.labels or o.split)}
    X = case.X if predictor.info["strategy"] in SELECTING_STRATEGIES else take_rows(case.X, 0, FEW_ROWS)
    scores = getattr(predictor, top_output(widths))(X)
    for mask in (None, np.arange(scores.shape[1]) % 3 > 0):
        best, expected = best_allowed(scores, K, mask)
        labels = top_labels(best, model.classes, scores.shape[1])
        got_labels, got = predictor.top_k(X, K, allowed=mask)
        same = (got_labels == labels) & ((got == expected) | np.isnan(expected))
        for row in np.flatnonzero(~same.all(axis=1))[:1].tolist():
            raise MismatchError(
                f"top_k differs from the best of all scores at {case.place(row)} ({case.form}, {isa}): "
                f"expected {labels[row].tolist()}, got {got_labels[row].tolist()}",
                case.place(row),
            )
