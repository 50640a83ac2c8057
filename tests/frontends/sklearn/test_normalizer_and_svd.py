"""TruncatedSVD and Normalizer, whose sums have the library's bits wherever it has only one answer."""

import platform
from copy import deepcopy

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, Normalizer

import flatwood
from flatwood.catalog import SVDRecommender, TaxonomyClassifier
from flatwood.checking.comparison import Comparison
from flatwood.checking.rows.cases import boundary_cases
from flatwood.errors import MismatchError, UnsupportedModelError
from flatwood.frontends import import_model
from flatwood.ir import Evaluation, interpret
from tests.support.interpreted import encoded
from tests.support.sklearn_models import MODELS, booster
from tests.support.titles import AWKWARD, titles

pytestmark = pytest.mark.slow

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="elsewhere the libraries fuse roundings")


@on_x86
@pytest.mark.parametrize("norm", ["l1", "l2", "max"])
@pytest.mark.parametrize("width", [1, 3, 7, 21, 300])
def test_norms_have_the_bits_of_scikit_learn(norm, width):
    """A dense row whose norm is negligible in its own type stays as it is, and a sparse one does not."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, width)) * rng.choice([0, 1e-17, 1e-9, 1, 1, 50], (60, 1))
    source = make_pipeline(Normalizer(norm), Ridge()).fit(X, X[:, 0])
    model = import_model(source).model
    for typed in X, X.astype(np.float32), X.astype(np.int8):
        rows, passed = encoded(model, typed)
        for is_sparse in False, True:
            features = (
                Evaluation(model, rows, is_sparse, passed).run(model.columns).read(model.scorers[0].features)
            )
            expected = source[0].transform(sparse.csr_array(typed) if is_sparse else typed)
            assert_array_equal(features, expected.toarray() if is_sparse else expected)


@on_x86
def test_lsa_before_a_booster_whose_thresholds_are_training_values(tmp_path):
    texts, labels, _ = titles()
    steps = TfidfVectorizer(dtype=np.float32), TruncatedSVD(21, random_state=0), Normalizer(copy=False)
    source = make_pipeline(*steps, booster("xgboost", "XGBRegressor", colsample_bynode=0.3))
    source.fit(texts, np.unique(labels, return_inverse=True)[1])
    ours = flatwood.compile(source, tmp_path / "lsa.so", python=False, strategy="walk")
    assert_array_equal(ours.predict(texts + AWKWARD), source.predict(texts + AWKWARD), strict=True)


@on_x86
def test_a_projection_of_numbers(tmp_path):
    """It has two bands. A sparse row is read in its own order, and a dense one as the sparse one."""
    texts, labels, _ = titles()
    X = TfidfVectorizer(dtype=np.float32).fit_transform(texts)
    source = make_pipeline(TruncatedSVD(37, random_state=0), TaxonomyClassifier(n_kept=1)).fit(X, labels)
    ours = flatwood.compile(source, tmp_path / "svd.so", python=False)
    for rows in X, X.astype(np.float64):
        assert_array_equal(ours.decision_function(rows), source.decision_function(rows))
        assert_array_equal(
            ours.decision_function(rows.toarray()), source.decision_function(rows.sorted_indices())
        )
    with pytest.raises(ValueError, match=r"row 0, column \d+: the value is missing"):
        ours.predict(X[:1] * np.nan)


@pytest.mark.parametrize("name", ["svd", "svd-float32", "svd-gblinear", "svd-linear-leaves"])
def test_the_check_notices_another_projection(name):
    source = MODELS[name]()[0]
    other = deepcopy(source)
    other[0].components_[1, 3] += 0.01
    imported, case = import_model(source), next(boundary_cases(import_model(source)))
    answer = interpret(import_model(other).model, case.rows)["raw_scores"]
    with pytest.raises(MismatchError, match="raw_scores differs"):
        Comparison(imported.model, case).compare("raw_scores", answer, 0, len(answer), "interpreted")


@pytest.mark.parametrize("step", [Normalizer(), MaxAbsScaler()], ids=type)
def test_a_column_that_is_stored_twice_is_refused(step, compiled):
    predictor = compiled(make_pipeline(step, Ridge()).fit(np.eye(4), np.arange(4)))
    X = sparse.csr_array((np.ones(6), [3, 1, 2, 2, 0, 2], [0, 2, 3, 6]), shape=(3, 4))
    assert predictor.predict(X[:2]).shape == (2,)
    with pytest.raises(ValueError, match="row 2, column 2: it is stored twice"):
        predictor.predict(X)


def test_a_recommender_takes_only_plain_histories(tmp_path):
    source = make_pipeline(Normalizer(), SVDRecommender(2)).fit(np.eye(4))
    with pytest.raises(UnsupportedModelError, match="cannot follow a Normalizer"):
        flatwood.compile(source, tmp_path / "items.so", python=False)
