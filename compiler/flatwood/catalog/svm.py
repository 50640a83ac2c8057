"""One-against-the-rest linear SVMs with sparse weights.

The objective is LinearSVC's. LinearSVC passes over the rows anew for each class and keeps a weight for
every feature, which does not scale to hundreds of classes on millions of rows.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from flatwood.catalog._descent import sweep
from flatwood.ir.arrays import Floats, Ints
from flatwood.ir.sparse import Csr

# A sweep that meets no slope above this is the last.
TOLERANCE = 0.05
LONGEST_RUN = 64


@dataclass(frozen=True)
class Svm:
    """prune: weights of a smaller magnitude are dropped."""

    C: float
    max_passes: int
    prune: float
    seed: int

    def fit(self, X: Csr, labels: Ints, n_classes: int) -> tuple[Csr, Floats]:
        """Weights, (features, classes) float32 CSC, and intercepts. A label of -1 is none of the classes."""
        rng = np.random.default_rng(self.seed)
        shuffled = rng.permutation(len(labels))
        X, labels = X[shuffled], labels[shuffled]
        is_used = np.zeros(X.shape[1], bool)
        is_used[X.indices] = True
        used, columns = np.flatnonzero(is_used), (np.cumsum(is_used, dtype=np.int32) - 1)[X.indices]
        rows = X.indptr.astype(np.int64), columns, X.data.astype(np.float32), labels.astype(np.int64)
        weights = np.zeros((len(used) + 1, n_classes), np.float32)
        duals = np.zeros((X.shape[0], n_classes), np.float32)
        # Each sweep shuffles runs of rows, which the processor reads ahead in.
        run = min(len(labels) // 1024 + 1, LONGEST_RUN)
        for _ in range(self.max_passes):
            order = (rng.permutation(len(labels) // run + 1)[:, None] * run + np.arange(run)).ravel()
            if not sweep(*rows, order[order < len(labels)], self.C, TOLERANCE, weights, duals):
                break
        del duals
        feature, label = np.nonzero((weights[:-1] > self.prune) | (weights[:-1] < -self.prune))
        places = used[feature].astype(np.int32), label.astype(np.int32)
        kept = csr_array((weights[feature, label], places), shape=(X.shape[1], n_classes))
        return kept.tocsc(), weights[-1].astype(np.float64)
