"""What the estimators share: each is one sparse scorer, whose best output is its prediction."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from flatwood.catalog.scaling import LARGEST_VALUE
from flatwood.errors import DataError, ModelError, UnsupportedModelError
from flatwood.frontends.head import Head, Standalone
from flatwood.frontends.matrix import Matrix
from flatwood.frontends.registry import names_in, register
from flatwood.ir import Output, Schema
from flatwood.ir.arrays import Floats
from flatwood.ir.sparse import Csr, SparseScorer
from flatwood_runtime.ordering import allowed_mask, best_allowed

# Rows are scored in blocks of about this many scores.
BLOCK_SCORES = 1 << 23


class WideEstimator(BaseEstimator):  # type: ignore[misc]
    """An estimator that is one sparse scorer, in Python as in a compiled file."""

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


@register(names_in("flatwood.catalog", "TaxonomyClassifier SVDRecommender"), kind="Very wide models")
def convert(estimator: WideEstimator, matrix: Matrix) -> Head:
    """Convert the estimator's own sparse scorer, and the choice of its best output."""
    builder, name = matrix.builder, type(estimator).__name__
    if not hasattr(estimator, "classes_"):
        raise ModelError(f"{name} is not fitted; call its `fit` first")
    if (np.diff(matrix.slots) <= 0).any() and not builder.blocks.form_a_row(matrix.slots):
        raise UnsupportedModelError(f"{name} is given reordered or repeated columns; keep them in order")
    builder.require(matrix.slots, matrix.origins, allow_nan=False, limit=LARGEST_VALUE)
    scores = builder.sparse(matrix.slots, estimator._scorer())
    outputs = dict.fromkeys(["raw_scores", "decision_function"], Output(scores, flat=False))
    answers = dict.fromkeys(outputs, estimator.decision_function) | {"predict": estimator.predict}
    outputs["predict"] = Output(builder.reduce("argmax", scores), True, "int64", labels=True)
    schema = Schema(len(matrix.slots), None if matrix.names is None else tuple(matrix.names))
    return Head(outputs, estimator.decision_function, estimator.classes_, Standalone(schema, answers))


def blocks_of(X: Csr, scores_per_row: int) -> Iterator[Csr]:
    """Runs of rows, each of which has about BLOCK_SCORES scores."""
    size = max(BLOCK_SCORES // scores_per_row, 1)
    return (X[start : start + size] for start in range(0, X.shape[0], size))
