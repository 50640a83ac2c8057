"""What the estimators share: each is one sparse scorer, whose best output is its prediction."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from flatwood.codegen.version import VERSION
from flatwood.errors import DataError, ModelError, UnsupportedModelError
from flatwood.frontends.own import LARGEST_VALUE, OwnModel
from flatwood.ir.arrays import Floats
from flatwood.ir.sparse import Csr, SparseScorer
from flatwood_runtime.ordering import allowed_mask, best_allowed

# Rows are scored in blocks of about this many scores.
BLOCK_SCORES = 1 << 23
ANSWERS = ("predict", "decision_function", "top_k")


class WideEstimator(BaseEstimator):  # type: ignore[misc]
    classes_: NDArray[Any]
    n_features_in_: int

    def decision_function(self, X: Any) -> Floats:
        """(rows, outputs) float64. An output that is ruled out scores -inf."""
        return self._scorer().scores(self._rows(X))

    def predict(self, X: Any) -> NDArray[Any]:
        """(rows,) the label of each row's best output."""
        return self.top_k(X, 1)[0][:, 0]

    def top_k(self, X: Any, k: int = 5, *, allowed: Any = None) -> tuple[NDArray[Any], Floats]:
        """The labels and scores of each row's best outputs, best first: two arrays of shape (rows, k).

        allowed: (outputs,) bool, in the order of `classes_`. No other output is returned.
        """
        scorer, mask = self._scorer(), allowed_mask(allowed, len(self.classes_))
        blocks = blocks_of(self._rows(X), len(self.classes_))
        best, scores = zip(*(best_allowed(scorer.scores(block), k, mask) for block in blocks), strict=True)
        return self.classes_[np.vstack(best)], np.vstack(scores)

    def to_ir(self) -> OwnModel:
        """What flatwood compiles in this estimator's place."""
        if not hasattr(self, "classes_"):
            raise ModelError(f"{type(self).__name__} is not fitted; call its `fit` first")
        ours = next(cls for cls in type(self).__mro__ if cls.__module__.startswith(f"{__package__}."))
        if any(getattr(type(self), name) is not getattr(ours, name) for name in ANSWERS):
            raise UnsupportedModelError(
                f"{type(self).__name__} has its own answers; use {ours.__name__} itself"
            )
        return OwnModel(self, self._scorer(), VERSION)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _scorer(self) -> SparseScorer:
        raise NotImplementedError

    def _rows(self, X: Any, fitting: bool = False) -> Csr:
        if not fitting:
            check_is_fitted(self)
        rows = csr_array(validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=fitting))
        rows.check_format(full_check=True)
        if fitting and not rows.has_canonical_format:
            rows = rows.copy()
            rows.sum_duplicates()
        if np.abs(rows.data).max(initial=0) > LARGEST_VALUE:
            raise DataError(f"expected values of magnitude up to {LARGEST_VALUE:g}; scale them down")
        return rows


def blocks_of(X: Csr, scores_per_row: int) -> Iterator[Csr]:
    size = max(BLOCK_SCORES // scores_per_row, 1)
    return (X[start : start + size] for start in range(0, X.shape[0], size))
