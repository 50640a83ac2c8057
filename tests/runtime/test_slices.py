"""A long batch goes in slices, so that Ctrl-C can stop it. Nothing else may show."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import flatwood
from flatwood_runtime import load, slices
from tests.support import deployed_models
from tests.support.runtime_models import forest, rows, run_python

pytestmark = pytest.mark.slow


@pytest.fixture
def sliced(monkeypatch):
    """sliced(path) cuts batches into slices of a few rows. It fails the test if it never had to."""
    counts, part = [], slices._part
    monkeypatch.setattr(slices, "_part", lambda rows, at: counts.append(at) or part(rows, at))

    def opened(path):
        with monkeypatch.context() as patch:
            patch.setattr(slices, "_FIRST_CYCLES", 1000)
            return load(path)

    monkeypatch.setattr(slices, "_MOST_GROWTH", 1.5)
    yield opened
    assert len(counts) > 3


@pytest.mark.parametrize("layout", [np.array, np.asfortranarray, np.float32, sparse.csr_array])
def test_slices_give_the_bits_of_one_call(compiled, sliced, layout):
    whole, cut, X = load(compiled("forest")), sliced(compiled("forest")), layout(rows(3000))
    assert_array_equal(cut.predict_proba(X), forest().predict_proba(X), strict=True)
    for method in "predict", "apply", "top_k":
        for n_jobs in 1, 3:
            assert_array_equal(getattr(cut, method)(X, n_jobs=n_jobs), getattr(whole, method)(X), strict=True)


def test_texts_of_any_length(sliced, tmp_path):
    whole = flatwood.compile(deployed_models.texts(), tmp_path / "texts.so", python=False)
    lengths = np.random.default_rng(0).choice([0, 0, 1, 5, 300], 200)
    texts = [" ".join(f"word{(row + i) % 60}" for i in range(n)) for row, n in enumerate(lengths)]
    assert_array_equal(sliced(tmp_path / "texts.so").decision_function(texts), whole.decision_function(texts))


def test_a_refusal_names_its_row_in_the_batch(compiled, sliced):
    X = rows(3000)
    X[2500:, 2] = np.inf
    with pytest.raises(ValueError, match="row 2500, column 2"):
        sliced(compiled("forest")).predict(X)


@pytest.mark.parametrize("way", ["flatwood_runtime.load(sys.argv[1])", "__import__('modèle')"])
def test_signals_are_handled_during_a_long_batch(compiled, way):
    """The handler spoils the last row, which a call can notice only if it has not yet finished."""
    code = f"""
import signal, sys, flatwood_runtime, numpy as np
model, X = {way}, np.zeros((3_000_000, 4), np.float32)
signal.signal(signal.SIGALRM, lambda number, frame: X[-1].fill(np.inf))
for method, n_jobs in (model.predict, 1), (model.predict_proba, 2), (model.apply, 1), (model.top_k, 2):
    X[-1] = 0
    method(X[:1])
    signal.setitimer(signal.ITIMER_REAL, 0.001)
    try:
        method(X, n_jobs=n_jobs)
    except ValueError as error:
        print(str(error).partition(",")[0])
"""
    printed = run_python(code, compiled("forest"), cwd=compiled("forest").parent)
    assert printed.splitlines() == ["row 2999999"] * 4


def test_a_first_slice_allows_for_the_cost_of_a_projection(monkeypatch, tmp_path):
    """The rows are few and the last step is cheap, but each value is added to a hundred sums."""
    X = np.random.default_rng(0).normal(size=(120, 120))
    pipeline = make_pipeline(TruncatedSVD(100, random_state=0), Ridge()).fit(X, X[:, 0])
    flatwood.compile(pipeline, tmp_path / "svd.so", python=False)
    monkeypatch.setattr(slices, "_FIRST_CYCLES", X.size * 10)
    counts, part = [], slices._part
    monkeypatch.setattr(slices, "_part", lambda rows, at: counts.append(at.stop) or part(rows, at))
    load(tmp_path / "svd.so").predict(X)
    assert 0 < counts[0] < len(X) / 2
