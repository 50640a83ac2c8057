"""Linear models whose weights or scores would not fit in memory as a whole matrix."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import csr_array, csr_matrix
from sklearn.linear_model import LogisticRegression

import flatwood
from flatwood.frontends import import_model
from flatwood.ir import builder
from tests.support.titles import assert_top_k

pytestmark = pytest.mark.slow


def sparsified(n_features, n_classes):
    rng = np.random.default_rng(0)
    model = LogisticRegression().fit(np.eye(3), np.arange(3))
    places = rng.integers(n_classes, size=9000), rng.integers(n_features, size=9000)
    model.coef_ = csr_matrix((rng.normal(size=9000), places), shape=(n_classes, n_features))
    model.intercept_, model.classes_ = rng.normal(size=n_classes), np.arange(n_classes)
    model.n_features_in_ = n_features
    return model


def peak_megabytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def test_sparsified_weights_are_never_made_dense():
    """As an array, these would take 800 GB."""
    assert import_model(sparsified(1_000_000, 100_000)).model.scorers[0].weights.nnz == 9000


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_top_k_of_probabilities_holds_only_a_chunk_of_scores(tmp_path, monkeypatch):
    monkeypatch.setattr(builder, "MAX_DENSE_WEIGHTS", 1000)
    source = sparsified(500, 2000)
    ours = flatwood.compile(source, tmp_path / "model.so", python=False)
    X = csr_array(np.eye(500))[np.arange(10_000) % 500]
    assert_top_k(ours, X[:70], ours.predict_proba(X[:70]), source.classes_, ks=(3,))

    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = peak_megabytes()
    best, _ = ours.top_k(X, 3)
    assert peak_megabytes() - before < 40, "all the scores would take 160 MB"
    np.testing.assert_array_equal(best[-500:, 0], source.predict(X[-500:]))
