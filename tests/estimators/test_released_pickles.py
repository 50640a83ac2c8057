"""Estimators that release 0.1.0 pickled. Each file holds the estimator, some rows, and its answers."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pytest
import sklearn

from flatwood.frontends import import_model
from flatwood.ir import interpret

# scikit-learn reads its own trees only in the release that wrote them.
WITH_TREES = pytest.mark.skipif(not sklearn.__version__.startswith("1.9."), reason="holds trees of 1.9")
NAMES = [
    *["LambdaMART", "LinearRanker", "RankSVM", "SVDRecommender", "TaxonomyClassifier"],
    pytest.param("BaggedBoostingRanker", marks=WITH_TREES),
    pytest.param("ForestRanker", marks=WITH_TREES),
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", NAMES)
def test_it_opens_and_answers_as_before(name):
    stored = Path(__file__).with_name("released") / f"{name}.pkl.gz"
    estimator, X, answers = pickle.loads(gzip.decompress(stored.read_bytes()))
    compiled = interpret(import_model(estimator).model, X)
    for method, expected in answers.items():
        np.testing.assert_allclose(getattr(estimator, method)(X), expected, rtol=1e-13)
        np.testing.assert_allclose(compiled[method], expected, rtol=1e-13)
    if hasattr(estimator, "model_"):
        assert estimator.score(X, answers["predict"] - answers["predict"].min()) == 1
