"""Each library's own SHAP values and leaf numbers."""

import catboost
import lightgbm
import numpy as np
import shap
import xgboost


def library_of(estimator):
    return type(estimator).__module__.partition(".")[0]


def library_values(estimator, X):
    """(rows, features, outputs) values, and the (outputs,) expected value."""
    match library_of(estimator):
        case "lightgbm":
            found = estimator.predict(X, pred_contrib=True)
        case "xgboost":
            found = _ask_xgboost(estimator, X, pred_contribs=True)
        case "catboost":
            found = estimator.get_feature_importance(_pool(estimator, X), type="ShapValues", thread_count=1)
        case _:
            explainer = shap.TreeExplainer(estimator)
            values = explainer.shap_values(X, check_additivity=False)
            return values.reshape(*X.shape, -1), np.atleast_1d(explainer.expected_value)
    found = found.reshape(X.shape[0], -1, X.shape[1] + 1)
    return found[..., :-1].transpose(0, 2, 1), found[0, :, -1]


def library_leaves(estimator, X):
    if isinstance(estimator, lightgbm.Booster | lightgbm.LGBMModel):
        return estimator.predict(X, pred_leaf=True)
    if isinstance(estimator, xgboost.Booster):
        return _ask_xgboost(estimator, X, pred_leaf=True)
    if isinstance(estimator, catboost.CatBoost):
        return estimator.calc_leaf_indexes(_pool(estimator, X), thread_count=1)
    return estimator.apply(X)


def assert_close(values, expected_value, wanted, tolerance=1e-9):
    """`wanted` is what `library_values` returns. The tolerance is of the largest score."""
    bound = tolerance * np.abs(wanted[0].sum(axis=1) + wanted[1]).max()
    np.testing.assert_allclose(values.reshape(wanted[0].shape), wanted[0], rtol=0, atol=bound)
    np.testing.assert_allclose(expected_value, wanted[1], rtol=0, atol=bound)


def _pool(estimator, X):
    return catboost.Pool(X, cat_features=estimator.get_cat_feature_indices())


def _ask_xgboost(estimator, X, **question):
    if isinstance(estimator, xgboost.Booster):
        return estimator.predict(xgboost.DMatrix(X, enable_categorical=True), **question)
    options = {"missing": estimator.missing, "feature_types": estimator.feature_types}
    rounds = 0, getattr(estimator, "best_iteration", -1) + 1
    matrix = xgboost.DMatrix(X, enable_categorical=True, **options)
    return estimator.get_booster().predict(matrix, iteration_range=rounds, **question)
