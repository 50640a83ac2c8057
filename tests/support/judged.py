"""Small sets of judged rows with a signal to learn."""

import numpy as np
from sklearn.datasets import dump_svmlight_file


def judged_rows(seed=0, n_queries=40, n_features=6):
    """X, y, qid. The features differ widely in scale, and grades 0 to 4 follow the first three."""
    rng = np.random.default_rng(seed)
    qid = np.repeat(np.arange(n_queries), rng.integers(1, 30, n_queries))
    Z = rng.normal(size=(len(qid), n_features))
    merit = Z[:, 0] + Z[:, 1] - Z[:, 2] + 0.3 * rng.normal(size=len(qid))
    X = (Z + 5) * 10.0 ** (np.arange(n_features) % 4)
    return X.round(3), np.digitize(merit, [0, 1, 2, 3]).astype(float), qid


def write_letor(path, X, y, qid, zero_based=False):
    dump_svmlight_file(X, y, str(path), query_id=qid, zero_based=zero_based)
    return path
