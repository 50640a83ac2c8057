"""Linear regressors, generalised linear models and linear classifiers."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from flatwood.errors import ModelError, UnsupportedModelError
from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.columns import Columns
from flatwood.frontends.fields import Fields
from flatwood.frontends.head import Head
from flatwood.frontends.registry import names_in, register
from flatwood.frontends.sklearn import heads
from flatwood.ir import Output, Precision, Slots
from flatwood.ir.links import sigmoid, softmax

# The fields that only steer or record a solver, and stochastic gradient descent.
_SOLVING = """C alpha alpha_ alphas alphas_ best_score_ class_weight copy copy_X cv cv_results_ dual
    early_stopping epsilon fit_intercept intercept_scaling l1_ratio l1_ratio_ max_iter n_iter_
    n_iter_no_change penalty positive scoring scores_ solver solver_ store_cv_results store_cv_values tol
    validation_fraction _store_cv_results"""
_DESCENDING = """average eta0 learning_rate loss_function_ offset_ power_t shuffle t_ _average_coef
    _average_intercept _expanded_class_weight _loss_function_ _standard_coef _standard_intercept"""
# Ridge's regressors and classifiers have the same fields.
_RIDGE = Fields(
    "classes_ coef_ intercept_ _label_binarizer", f"{_SOLVING} alpha_per_target cv_values_ gcv_mode"
)


@register(
    names_in("sklearn.linear_model", "LinearRegression HuberRegressor QuantileRegressor TheilSenRegressor"),
    kind="Linear regressors",
    reads="coef_ intercept_",
    ignores=f"""{_SOLVING} breakdown_ max_subpopulation n_subpopulation_ n_subsamples outliers_ quantile
    rank_ scale_ singular_ solver_options""",
)
@register(
    names_in("sklearn.linear_model", "Ridge RidgeCV"),
    kind="Linear regressors",
    reads=_RIDGE.reads,
    ignores=_RIDGE.ignores,
)
@register(
    names_in(
        "sklearn.linear_model",
        """Lasso LassoCV ElasticNet ElasticNetCV Lars LarsCV LassoLars LassoLarsCV LassoLarsIC
    MultiTaskLasso MultiTaskLassoCV MultiTaskElasticNet MultiTaskElasticNetCV
    OrthogonalMatchingPursuit OrthogonalMatchingPursuitCV""",
    ),
    kind="Linear regressors",
    reads="coef_ intercept_",
    ignores=f"""{_SOLVING} active_ coef_path_ criterion criterion_ cv_alphas_ dual_gap_ eps eps_
    fit_path jitter max_n_alphas mse_path_ n_alphas n_nonzero_coefs n_nonzero_coefs_
    noise_variance noise_variance_ precompute selection _alphas""",
)
@register(
    names_in("sklearn.linear_model", "BayesianRidge ARDRegression"),
    kind="Linear regressors",
    reads="coef_ intercept_",
    ignores=f"""{_SOLVING} X_offset_ X_scale_ alpha_1 alpha_2 alpha_init compute_score lambda_ lambda_1
    lambda_2 lambda_init sigma_ threshold_lambda""",
)
@register(
    "sklearn.svm.LinearSVR",
    kind="Linear regressors",
    reads="classes_ coef_ intercept_",
    ignores=f"{_SOLVING} loss multi_class",
)
def regressor(estimator: Any, matrix: Columns) -> Head:
    """Convert a regressor whose prediction is a weighted sum."""
    scores, precision = _scores(estimator, matrix)
    return heads.regressor(estimator, Output(scores, estimator.coef_.ndim == 1, precision=precision))


@register(
    names_in("sklearn.linear_model", "SGDRegressor PassiveAggressiveRegressor"),
    kind="Linear regressors",
    reads="classes_ coef_ intercept_ loss",
    ignores=f"{_SOLVING} {_DESCENDING}",
)
def sgd_regressor(estimator: Any, matrix: Columns) -> Head:
    """Convert a regressor that flattens its one column of predictions."""
    return heads.regressor(estimator, heads.values(*_scores(estimator, matrix)))


@register(
    names_in("sklearn.linear_model", "PoissonRegressor GammaRegressor TweedieRegressor"),
    kind="Linear regressors",
    reads="coef_ intercept_ _base_loss",
    ignores=f"{_SOLVING} link power",
)
def generalised(estimator: Any, matrix: Columns) -> Head:
    """Convert a weighted sum and the inverse of its link."""
    # It converts its input to floats first, as a scaler does.
    scores, precision = _scores(estimator, matrix.with_values(matrix.slots, ColumnType(matrix.precision)))
    means = heads.inverse_link(matrix.builder, estimator._base_loss.link, scores, precision)
    outputs = {"raw_scores": heads.values(scores, precision), "predict": heads.values(means, precision)}
    return Head(outputs, estimator._linear_predictor)


@register(
    names_in("sklearn.linear_model", "RidgeClassifier RidgeClassifierCV"),
    kind="Linear classifiers",
    reads=_RIDGE.reads,
    ignores=_RIDGE.ignores,
)
@register(
    names_in("sklearn.linear_model", "Perceptron PassiveAggressiveClassifier"),
    kind="Linear classifiers",
    reads="classes_ coef_ intercept_ loss",
    ignores=f"{_SOLVING} {_DESCENDING}",
)
@register(
    "sklearn.svm.LinearSVC",
    kind="Linear classifiers",
    reads="classes_ coef_ intercept_",
    ignores=f"{_SOLVING} loss multi_class",
)
def classifier(estimator: Any, matrix: Columns) -> Head:
    """Convert a classifier without probabilities."""
    if hasattr(estimator, "_label_binarizer") and estimator._label_binarizer.y_type_.startswith("multilabel"):
        raise UnsupportedModelError(
            f"{type(estimator).__name__} with several labels per row is not supported; "
            f"fit a Ridge on targets of -1 and 1, and compare its predictions with 0"
        )
    scores, precision = _scores(estimator, matrix)
    return heads.by_score(matrix.builder, estimator, scores, None, precision)


@register(
    names_in("sklearn.linear_model", "LogisticRegression LogisticRegressionCV"),
    kind="Linear classifiers",
    reads="classes_ coef_ intercept_ multi_class solver",
    ignores=f"""{_SOLVING} C_ Cs Cs_ coefs_paths_ l1_ratios l1_ratios_ refit use_legacy_attributes _C_
    _Cs_""",
)
def logistic_regression(estimator: Any, matrix: Columns) -> Head:
    """Convert weighted sums, and their sigmoids or softmax."""
    builder, (scores, precision) = matrix.builder, _scores(estimator, matrix)
    # Before scikit-learn 1.8, `multi_class` and the solver chose the link.
    scheme = getattr(estimator, "multi_class", "auto")
    if len(scores) == 1:
        logit = builder.apply("multiply", scores, 2.0) if scheme == "multinomial" else scores
        proba = heads.logistic(builder, logit, precision)
    elif scheme == "ovr" or (scheme != "multinomial" and estimator.solver == "liblinear"):
        proba = heads.normalise(builder, sigmoid(builder, scores, precision), precision)
    else:
        proba = softmax(builder, scores, precision)
    return heads.by_score(builder, estimator, scores, proba, precision)


@register(
    "sklearn.linear_model.SGDClassifier",
    kind="Linear classifiers",
    reads="classes_ coef_ intercept_ loss",
    ignores=f"{_SOLVING} {_DESCENDING}",
)
def sgd_classifier(estimator: Any, matrix: Columns) -> Head:
    """Convert a classifier whose loss decides whether it has probabilities, and which."""
    if not hasattr(estimator, "predict_proba"):
        return classifier(estimator, matrix)
    builder, (scores, precision) = matrix.builder, _scores(estimator, matrix)
    # Only the modified Huber loss with two classes leaves the scores' type for float64.
    working = None if estimator.loss != "log_loss" and len(scores) == 1 else precision
    if estimator.loss == "log_loss":
        each = sigmoid(builder, scores, working)
    else:
        clipped = builder.apply("at_most", builder.apply("at_least", scores, -1.0), 1.0)
        each = builder.apply("divide", builder.apply("add", clipped, 1.0, precision=working), 2.0)
    proba = (heads.with_complement if len(each) == 1 else heads.normalise)(builder, each, working)
    head = heads.by_score(builder, estimator, scores, None, precision)
    return replace(head, outputs=head.outputs | {"predict_proba": heads.values(proba, working)})


def _scores(estimator: Any, matrix: Columns) -> tuple[Slots, Precision]:
    if not (hasattr(estimator.coef_, "ndim") and hasattr(estimator, "intercept_")):
        raise ModelError(
            f"{type(estimator).__name__} cannot predict as it stands; set its `coef_` to a NumPy array, "
            "and its `intercept_` to a number or an array"
        )
    weights = (estimator.coef_ if issparse(estimator.coef_) else np.atleast_2d(estimator.coef_)).T
    scores = matrix.linear(weights, estimator.intercept_)
    return scores.slots, scores.common_type.precision
