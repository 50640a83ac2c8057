"""The ensemble and its reference values, against the definition and against each library."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import issparse

from flatwood.checking.rows.boundary import sample_rows
from flatwood.errors import UnsupportedModelError
from flatwood.frontends import import_model
from flatwood.ir import interpret
from flatwood.lowering.shap.ensemble import TreeEnsemble
from flatwood.lowering.shap.reference import reference_values
from tests.support import booster_models, sklearn_models
from tests.support.contributions import assert_close, library_of, library_values
from tests.support.random_models import random_forest
from tests.support.shapley import by_definition

MODELS = booster_models.MODELS | sklearn_models.MODELS

WITH_LIBRARY_VALUES = """
    lightgbm-regression lightgbm-lambdarank lightgbm-multiclass lightgbm-zero-as-missing lightgbm-without-nan
    lightgbm-rf lightgbm-dart lightgbm-single-leaf lightgbm-codes lightgbm-table lightgbm-early-stopped
    xgboost-logistic xgboost-ndcg xgboost-softprob xgboost-two-targets xgboost-forest xgboost-pruned
    xgboost-missing-zero xgboost-table xgboost-codes xgboost-dart xgboost-early-stopped-booster
    catboost-nan-min catboost-nan-max catboost-ranker catboost-multiclass catboost-two-targets
    catboost-one-hot tree tree-texts forest forest-binary extra-trees-ten boosting boosting-exponential
    hist hist-binary
""".split()  # noqa: SIM905
WITH_HEADS = """
    catboost-rescaled catboost-uncertainty catboost-lossguide xgboost-vector-leaves forest-targets isolation
    boosting-texts hist-text-categories ada-binary ada-texts bagging bagging-forests bagging-xgboost
    voting-regressor
""".split()  # noqa: SIM905


def boundary_rows(model):
    rows = sample_rows(model, 64, "float64", by_label=True)
    return rows[~(np.abs(rows) > 1e30).any(axis=1)][:40]  # XGBoost's DMatrix takes no infinity


@settings(max_examples=20)
@given(seed=st.integers(0, 1000), width=st.sampled_from([1, 3]), n_categorical=st.integers(0, 2))
def test_the_reference_is_the_shapley_value(seed, width, n_categorical):
    shape = {"n_trees": 3, "n_leaves": 14, "n_features": 5, "n_bundles": 2}
    model, rows = random_forest(seed, width=width, n_categorical=n_categorical, **shape)
    ensemble = TreeEnsemble.of(model)
    values = reference_values(ensemble, rows[-3:])
    assert_close(values, ensemble.expected_value, by_definition(model.forests[0], rows[-3:]), 1e-13)


@pytest.mark.parametrize("name", WITH_LIBRARY_VALUES)
def test_the_cover_is_the_one_that_the_library_explains_by(name):
    estimator, _ = MODELS[name]()
    imported = import_model(estimator)
    ensemble, rows = TreeEnsemble.of(imported.model), boundary_rows(imported.model)
    wanted = library_values(estimator, imported.oracle.decode(rows))
    tolerance = 1e-5 if library_of(estimator) == "xgboost" else 1e-9
    assert_close(reference_values(ensemble, rows), ensemble.expected_value, wanted, tolerance)


@pytest.mark.parametrize(
    "name", ["lightgbm-regression", "xgboost-logistic", "catboost-binary", "forest", "hist"]
)
def test_sample_weights_count_as_they_do_in_the_library(name):
    fitted, X = MODELS[name]()
    weights = np.random.default_rng(0).exponential(size=len(X))
    y = fitted.predict(X)
    estimator = type(fitted)(**fitted.get_params()).fit(X, y, sample_weight=weights)
    ensemble = TreeEnsemble.of(import_model(estimator).model)
    tolerance = 1e-5 if library_of(estimator) == "xgboost" else 1e-9
    rows = np.asarray(X[:20])
    assert_close(
        reference_values(ensemble, rows), ensemble.expected_value, library_values(estimator, rows), tolerance
    )


@pytest.mark.parametrize("name", WITH_HEADS)
def test_values_add_up_to_the_raw_score(name):
    model = import_model(MODELS[name]()[0]).model
    ensemble, rows = TreeEnsemble.of(model), boundary_rows(model)
    raw = interpret(model, rows)["raw_scores"]
    raw = (np.hstack(raw) if isinstance(raw, list) else raw).reshape(len(rows), -1)
    sums = reference_values(ensemble, rows).sum(axis=1) + ensemble.expected_value
    np.testing.assert_allclose(sums, raw, rtol=0, atol=(1e-5 if "xgboost" in name else 1e-9) * abs(raw).max())


@pytest.mark.parametrize("name", ["one-hot", "one-hot-lightgbm"])
def test_encoded_columns_are_features_and_are_summed_into_their_input(name):
    pipeline, X = MODELS[name]()
    imported = import_model(pipeline)
    rows = boundary_rows(imported.model)
    encoded = pipeline[:-1].transform(imported.oracle.decode(rows))
    values, expected = library_values(pipeline[-1], encoded.toarray() if issparse(encoded) else encoded)
    names = [name.partition("__")[2].partition("_")[0] for name in pipeline[:-1].get_feature_names_out()]
    assert len(set(names)) < len(names)
    wanted = np.stack([values[:, np.array(names) == column].sum(axis=1) for column in X.columns], axis=1)
    ensemble = TreeEnsemble.of(imported.model)
    assert_close(reference_values(ensemble, rows), ensemble.expected_value, (wanted, expected))


def test_a_feature_is_one_feature_whatever_its_splits_take_for_missing():
    X, y = booster_models.numbers()
    make = booster_models.lightgbm.LGBMRegressor
    booster = booster_models.unfitted(make).fit(X, y).booster_
    lines = booster.model_to_string().splitlines()
    for i, line in enumerate(lines):
        if line.startswith("decision_type="):
            kinds = ["6" if k % 2 else "10" for k in range(len(line.split()))]  # zero and NaN in turn
            lines[i] = "decision_type=" + " ".join(kinds)
    text = "\n".join(line for line in lines if not line.startswith("tree_sizes"))
    mixed = booster_models.lightgbm.Booster(model_str=text)
    ensemble = TreeEnsemble.of(import_model(mixed).model)
    assert len(ensemble.forest.reads) > X.shape[1]
    assert_close(reference_values(ensemble, X[:50]), ensemble.expected_value, library_values(mixed, X[:50]))


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("catboost-counters", "counter features"),
        ("catboost-absent-classes", "never saw"),
        ("lightgbm-linear-leaves", "leaves are linear"),
        ("voting-soft", "not a sum"),
        ("voting-xgboost", "not a sum"),
        ("ada-regressor", "not a sum"),
        ("isotonic-forest", "not a sum"),
    ],
)
def test_a_model_that_is_no_sum_of_leaves_is_refused(name, reason):
    with pytest.raises(UnsupportedModelError, match=reason):
        TreeEnsemble.of(import_model(MODELS[name]()[0]).model)


@pytest.mark.parametrize(
    ("field", "factor", "reason"),
    [("cover", 0, "does not record"), ("cover", -1, "negative"), ("value", np.nan, "infinite or NaN")],
)
def test_unusable_nodes_are_refused(field, factor, reason):
    model, _ = random_forest(0)
    forest = replace(model.forests[0], **{field: getattr(model.forests[0], field) * factor})
    with pytest.raises(UnsupportedModelError, match=reason):
        TreeEnsemble.of(replace(model, scorers=(forest,)))
