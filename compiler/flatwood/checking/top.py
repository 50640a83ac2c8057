"""Checks the kernels that find a row's best outputs without scoring all of them."""

from typing import Any

import numpy as np

from flatwood.checking.cases import Case
from flatwood.errors import MismatchError
from flatwood_runtime.ordering import best_allowed

SELECTING_STRATEGIES = ("sparse", "gated", "low-rank")
K = 10


def check_top_k(predictor: Any, case: Case, isa: str) -> None:
    """Compares `top_k` with the best of the file's own scores, which the referee has accepted."""
    if "predict_proba" in case.expected or not hasattr(predictor, "top_k"):
        return  # probabilities need every score
    by = "decision_function" if "decision_function" in case.expected else "raw_scores"
    scores = getattr(predictor, by if hasattr(predictor, "classes_") else "predict")(case.X)
    labels = getattr(predictor, "classes_", np.arange(scores.shape[1]))
    for mask in (None, np.arange(scores.shape[1]) % 3 > 0):
        best, expected = best_allowed(scores, K, mask)
        got_labels, got = predictor.top_k(case.X, K, allowed=mask)
        same = (got_labels == labels[best]) & ((got == expected) | np.isnan(expected))
        for row in np.flatnonzero(~same.all(axis=1))[:1].tolist():
            raise MismatchError(
                f"top_k differs from the best of all scores at {case.place(row)} ({case.form}, {isa}): "
                f"expected {labels[best[row]].tolist()}, got {got_labels[row].tolist()}"
            )
