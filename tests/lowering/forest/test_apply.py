"""`apply` gives each library's own leaf numbers."""

import numpy as np
import pytest

from flatwood.checking.rows.boundary import sample_rows
from flatwood.frontends import import_model
from flatwood.ir import Evaluation
from flatwood.passes import optimise
from tests.support import booster_models, sklearn_models
from tests.support.contributions import library_leaves
from tests.support.native import build_unchecked, in_batches

pytestmark = pytest.mark.slow

MODELS = booster_models.MODELS | sklearn_models.MODELS
COMPILED = {
    "lightgbm-table": "circuit",
    "catboost-one-hot": "circuit",
    "xgboost-pruned": "walk",
    "tree": "walk",
    "catboost-lossguide": "if-else",
    "boosting-texts": "if-else",
}
INTERPRETED = """
    lightgbm-multiclass lightgbm-early-stopped lightgbm-linear-leaves lightgbm-single-leaf xgboost-table
    xgboost-early-stopped xgboost-dart-booster xgboost-vector-leaves xgboost-forest catboost-depthwise
    catboost-counters tree-leaf-only forest-targets extra-trees boosting boosting-exponential
""".split()  # noqa: SIM905


def rows_and_leaves(estimator):
    imported = import_model(estimator)
    rows = sample_rows(imported.model, 400, "float64", by_label=True)
    rows = rows[~(np.abs(rows) > 1e30).any(axis=1)]  # XGBoost's DMatrix takes no infinity
    X = imported.oracle.decode(rows)
    return imported.model, rows, X, library_leaves(estimator, X)


@pytest.mark.parametrize(("name", "strategy"), COMPILED.items())
def test_every_strategy_gives_the_numbers_and_shape_of_the_library(name, strategy, tmp_path, monkeypatch):
    estimator, _ = MODELS[name]()
    _, _, X, wanted = rows_and_leaves(estimator)
    for predictor in build_unchecked(estimator, tmp_path, monkeypatch, strategy):
        np.testing.assert_array_equal(predictor.apply(X), wanted.astype(np.int32), strict=True)
        np.testing.assert_array_equal(in_batches(predictor.apply, X[:10], 1), wanted[:10])


@pytest.mark.parametrize("name", INTERPRETED)
def test_the_passes_keep_the_numbers(name):
    model, rows, _, wanted = rows_and_leaves(MODELS[name]()[0])
    model = optimise(model)
    forest = model.forests[0]
    leaves = forest.find_leaves(Evaluation(model, rows).run(model.columns).read)
    shape = (forest.n_trees,) if forest.leaf_shape is None else forest.leaf_shape
    np.testing.assert_array_equal(
        forest.number[leaves].reshape(-1, *shape), wanted.astype(np.int32), strict=True
    )
