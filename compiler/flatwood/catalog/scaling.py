"""Brings rows to about unit length, for which the SVMs' few passes and their pruning are made."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.preprocessing import StandardScaler
from sklearn.utils.extmath import row_norms

from flatwood.ir.arrays import Floats
from flatwood.ir.sparse import Csr

# No sum of such values overflows, even in float32.
LARGEST_VALUE = 1e15


@dataclass(frozen=True, eq=False)
class Scaling:
    """(X - mean) * factor. Only columns that most rows fill are centred, so the rows stay sparse.

    mean, factor: (features,).
    """

    mean: Floats
    factor: Floats

    @classmethod
    def of(cls, X: Csr) -> Self:
        """Rows of unit length stay as they are. X must hold no repeated entries.

        Otherwise the filled columns, such as a price, are standardised and together get that length.
        The others, such as word counts, keep their proportions and together get it too.
        """
        mean, scale, lengths = np.zeros(X.shape[1]), np.ones(X.shape[1]), row_norms(X)
        if not np.allclose(lengths[lengths > 0], 1, atol=0.01):
            is_filled = 2 * np.bincount(X.indices[X.data != 0], minlength=X.shape[1]) > X.shape[0]
            scale[:] = np.linalg.norm(X.data[~is_filled[X.indices]]) / np.sqrt(X.shape[0])
            if is_filled.any():
                scaler = StandardScaler().fit(X[:, is_filled].toarray())
                mean[is_filled], scale[is_filled] = scaler.mean_, scaler.scale_ * np.sqrt(is_filled.sum())
        return cls(mean, 1 / np.maximum(scale, 1 / LARGEST_VALUE))

    def rows(self, X: Csr) -> Csr:
        """The scaled rows, or X itself if the scaling changes nothing."""
        if (self.factor == 1).all() and not self.mean.any():
            return X
        scaled = X - csr_array(np.ones((X.shape[0], 1))) @ csr_array(self.mean[None])
        scaled.data *= self.factor[scaled.indices]
        return scaled

    def undo(self, weights: Csr, intercept: Floats) -> tuple[Csr, Floats]:
        """From a linear model of the scaled rows, that of the rows themselves. weights: float32 CSR."""
        raw = weights.copy()
        raw.data *= self.factor.repeat(np.diff(weights.indptr))
        return raw, intercept - self.mean @ raw
