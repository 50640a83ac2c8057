"""A low-rank recommender that scores any history, so that a new user needs no retraining."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils import check_scalar
from sklearn.utils.extmath import randomized_svd
from sklearn.utils.validation import check_is_fitted

from flatwood.catalog.base import WideEstimator
from flatwood.errors import DataError
from flatwood.ir.sparse import LowRank

# A singular value below this share of the first is float32's rounding, and its vector is arbitrary.
NOISE = 1e-6


class SVDRecommender(WideEstimator):
    """Projects a history onto the leading singular vectors of the user x item matrix, and back.

    A history is a row like those of that matrix. Its own items score -inf. An empty one gets each
    item's number of users as its scores.

    n_factors: the rank; at most half the number of users or of items is used.
    n_iter: power iterations of the randomized SVD.
    random_state: seeds that SVD.

    classes_: (items,) their ids.
    factors_: (items, rank) the singular vectors, as float32.
    popularity_: (items,) each item's number of users.
    """

    def __init__(self, n_factors: int = 64, *, n_iter: int = 7, random_state: Any = 0) -> None:
        self.n_factors = n_factors
        self.n_iter = n_iter
        self.random_state = random_state

    def fit(self, X: Any, y: None = None, *, items: Any = None) -> Self:
        """Find the items' factors.

        X: (users, items), 0 where a user has not met an item.
        y: is ignored.
        items: (items,) their ids; by default the numbers of the columns.
        """
        check_scalar(self.n_factors, "n_factors", Integral, min_val=1)
        check_scalar(self.n_iter, "n_iter", Integral, min_val=0)
        X = self._rows(X, fitting=True).astype(np.float32)
        X.eliminate_zeros()
        ids = np.arange(X.shape[1]) if items is None else np.array(items)
        if ids.shape != X.shape[1:] or len(set(ids.tolist())) < len(ids):
            raise DataError(f"expected a distinct id for each of {X.shape[1]:,} items, got shape {ids.shape}")
        if not X.nnz or X.shape[1] < 2:
            raise DataError(
                "expected at least two items, and a user who has met one; "
                f"got n_features={X.shape[1]} and {X.nnz:,} values that are not 0"
            )
        self.popularity_ = np.bincount(X.indices, minlength=X.shape[1]).astype(np.float64)
        # At full rank a history is its own projection, and every other item scores rounding noise.
        full_rank = min(np.count_nonzero(np.diff(X.indptr)), np.count_nonzero(self.popularity_))
        rank = min(self.n_factors, max(int(full_rank) // 2, 1))
        _, strengths, vectors = randomized_svd(X, rank, n_iter=self.n_iter, random_state=self.random_state)
        self.factors_ = np.ascontiguousarray(vectors[strengths > NOISE * strengths[0]].T, np.float32)
        self.classes_ = ids
        return self

    def _scorer(self) -> LowRank:
        check_is_fitted(self)
        items = np.arange(len(self.factors_))
        return LowRank(items, items, self.factors_, self.popularity_)
