"""Partial least squares and canonical correlation, as regressors and as steps."""

from typing import Any

import numpy as np

from flatwood.frontends.columns import Columns
from flatwood.frontends.head import Head
from flatwood.frontends.registry import names_in, register
from flatwood.frontends.sklearn import heads
from flatwood.frontends.sklearn.decomposition import product, validated_floats
from flatwood.ir import Output

_CLASSES = names_in("sklearn.cross_decomposition", "PLSRegression PLSCanonical CCA")
_READS = "coef_ intercept_ x_rotations_ _predict_1d _x_mean _x_std"
_IGNORES = """algorithm copy deflation_mode max_iter mode n_components n_iter_ scale tol x_loadings_
    x_scores_ x_weights_ y_loadings_ y_rotations_ y_scores_ y_weights_ _n_features_out _norm_y_weights
    _x_scores _y_mean _y_scores _y_std"""


@register(_CLASSES, role="model", kind="Linear regressors", reads=_READS, ignores=_IGNORES)
def pls_regressor(estimator: Any, X: Columns) -> Head:
    """Weigh the centred rows."""
    y = product(_centred(estimator, X), estimator.coef_.T, estimator.intercept_)
    return heads.regressor(estimator, Output(y.slots, estimator._predict_1d))


@register(_CLASSES, role="step", kind="Projections", reads=_READS, ignores=_IGNORES)
def pls_scores(step: Any, X: Columns) -> Columns:
    """Rotate the standardised rows."""
    X = _centred(step, X)
    X /= step._x_std
    return product(X, step.x_rotations_)


@register(
    "sklearn.cross_decomposition.PLSSVD",
    kind="Projections",
    reads="x_weights_ _x_mean _x_std",
    ignores="copy n_components scale y_weights_ _n_features_out _y_mean _y_std",
)
def pls_svd(step: Any, X: Columns) -> Columns:
    """Weigh the standardised rows, in float64."""
    X = X.dense_only().validate().astype(np.float64)
    return product((X - step._x_mean) / step._x_std, step.x_weights_)


def _centred(estimator: Any, X: Columns) -> Columns:
    X = validated_floats(X.dense_only())
    X -= estimator._x_mean
    return X
