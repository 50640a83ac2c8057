"""Cases that are easy to get wrong, from the fitted model to the compiled file."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor, VotingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import flatwood
from tests.support.sklearn_models import MODELS

pytestmark = pytest.mark.slow


def test_a_scaler_before_a_forest_on_values_near_1000(tmp_path):
    rng = np.random.default_rng(0)
    X = np.round(1000 + rng.normal(size=(200, 3)), 2)
    model = make_pipeline(StandardScaler(), RandomForestRegressor(4, random_state=0)).fit(X, X.sum(axis=1))
    scaler, forest = model
    predictor = flatwood.compile(model, tmp_path / "scaled.so")
    for dtype in np.float64, np.float32:
        rows = []
        for member in forest:
            tree, reaches = member.tree_, member.decision_path(scaler.transform(X)).toarray().argmax(axis=0)
            for node in np.flatnonzero(tree.children_left >= 0):
                column = tree.feature[node]
                edge = dtype(tree.threshold[node] * scaler.scale_[column] + scaler.mean_[column])
                beside = np.tile(X[reaches[node]].astype(dtype), (7, 1))
                beside[:, column] = edge + np.spacing(edge) * np.arange(-3, 4, dtype=dtype)
                rows.append(beside)
        rows = np.concatenate(rows)
        np.testing.assert_array_equal(predictor.predict(rows), model.predict(rows), strict=True)


def test_two_forests_that_learned_opposite_sides_for_nan(tmp_path):
    X = np.repeat([[0.0], [1.0], [np.nan]], 10, axis=0)
    forests = [
        RandomForestRegressor(3, bootstrap=False).fit(X, np.repeat([0, scale, nan_like * scale], 10))
        for scale, nan_like in [(1, 0), (10, 1)]
    ]
    assert [forest.predict([[np.nan]]).item() for forest in forests] == [0, 10]
    # In one file, the two forests test one column at one threshold.
    both = VotingRegressor(list(zip("ab", forests, strict=True))).fit(X, np.zeros(len(X)))
    both.estimators_ = forests
    for name, model in {"left": forests[0], "right": forests[1], "both": both}.items():
        predictor = flatwood.compile(model, tmp_path / f"{name}.so")
        np.testing.assert_array_equal(predictor.predict(X), model.predict(X), strict=True)


@pytest.mark.parametrize("layout", ["sparse", "dense"])
def test_one_hot_columns_before_xgboost(layout, tmp_path):
    model, X = MODELS[f"one-hot-xgboost-{layout}"]()
    assert model[0].sparse_output_ == (layout == "sparse")
    # An hour count that scales to 0 is missing in the sparse matrix only.
    X = X.assign(hours=X.hours.mask(X.index % 3 == 0, model[0].transformers_[0][1][-1].mean_[1]))
    X.loc[::7, "city"] = "unseen"
    predictor = flatwood.compile(model, tmp_path / "encoded.so")
    margins = model[-1].predict(model[0].transform(X), output_margin=True)
    np.testing.assert_array_equal(predictor.raw_scores(X), margins, strict=True)
    np.testing.assert_array_equal(predictor.predict(X), model.predict(X), strict=True)
