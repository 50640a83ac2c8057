"""The containers that rows come in, and the interfaces that a compiled model is called through."""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.forests.peers import Predict
from flatwood_runtime import load
from flatwood_runtime.native import OUTPUTS


def scoring_method(model: Any, suffix: str = "") -> Predict:
    """Classifiers give probabilities, as their peers do."""
    return getattr(model, f"predict_proba{suffix}", None) or getattr(model, f"predict{suffix}")


@dataclass(frozen=True)
class Way:
    """
    pack: makes float32 rows into a batch, outside the timing.
    ours, theirs: make the timed calls, from the imported model and from a peer.
    needs: a method that the model must have.
    most_batches, most_sizes: limits, for batches that are slow to make, and for calls of one row.
    """

    pack: Callable[[np.ndarray], Any] = lambda X: X
    ours: Callable[[ModuleType], Predict] = scoring_method
    theirs: Callable[[Predict], Predict] = lambda predict: predict
    needs: str = "predict"
    most_batches: int | None = None
    most_sizes: int | None = None


def widened(X: np.ndarray) -> np.ndarray:
    """Off the float32 values, as real float64 data is."""
    return X.astype(np.float64) * (1 + 1e-9)


def ranking_with(predict: Predict) -> Predict:
    def rank(X: np.ndarray) -> np.ndarray:
        scores = predict(X)
        return (-(scores if scores.ndim == 1 else scores[..., -1].ravel())).argsort(kind="stable")

    return rank


def on_first_part(predict: Predict) -> Predict:
    return lambda batch: predict(batch[0])


def one_row(model: ModuleType) -> Predict:
    predict_one = scoring_method(model, "_one")
    return lambda batch: predict_one(batch[1])


def with_c_rows(X: np.ndarray) -> tuple[np.ndarray, Any]:
    """The rows, and a `flatwood_rows` that points at them."""
    return X, (ctypes.c_int64 * 10)(X.ctypes.data, 0, *X.shape, X.shape[1], 1)


def through_c(model: ModuleType) -> Predict:
    """`flatwood_score`, into memory that the caller keeps. The call through ctypes is part of the time."""
    score, output = ctypes.CDLL(model.__file__).flatwood_score, OUTPUTS.index(scoring_method(model).__name__)
    result = np.empty((1_000_000, len(getattr(model, "classes_", [0]))))
    address = ctypes.c_void_p(result.ctypes.data)

    def call(batch: tuple[np.ndarray, Any]) -> np.ndarray:
        if score(output, batch[1], address, 1, None, None):
            raise RuntimeError("flatwood_score failed")
        return result[: len(batch[0])]

    return call


WAYS = {
    "float32": Way(),
    "float64": Way(widened),
    "fortran": Way(np.asfortranarray),
    "dataframe": Way(lambda X: pd.DataFrame(widened(X)), most_batches=500),
    "csr": Way(sparse.csr_matrix, most_batches=500),
    "load": Way(ours=lambda model: scoring_method(load(model.__file__))),
    "rank": Way(ours=lambda model: model.rank, theirs=ranking_with, needs="rank"),
    "c": Way(with_c_rows, through_c, on_first_part),
    # Peers have no such method, so they get the row as a batch.
    "predict_one": Way(lambda X: (X[:1], X[0]), one_row, on_first_part, most_sizes=1),
}
