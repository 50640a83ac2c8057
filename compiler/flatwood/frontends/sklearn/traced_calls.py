"""The functions of scikit-learn and SciPy that traced code may call, with the arguments of their own."""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import stats
from sklearn.preprocessing import Binarizer, Normalizer, normalize

from flatwood.frontends import arithmetic
from flatwood.frontends.sklearn.clusters import squared_distances
from flatwood.frontends.sklearn.distributions import powered
from flatwood.frontends.sklearn.pipelines import stack
from flatwood.frontends.tracing.along_rows import add_in_any_order
from flatwood.frontends.tracing.arrays import as_array
from flatwood.frontends.tracing.boundary import columns_in, stand_in_for
from flatwood.frontends.tracing.standin import FUNCTIONS, StandIn
from flatwood.frontends.tracing.trace import MIXES_ROWS, current, stop, unsupported


def _points(X: Any, Y: Any) -> Any:
    """Return the fitted points that each row is compared with."""
    if Y is None or isinstance(Y, StandIn):
        stop(f"comparing the rows with each other {MIXES_ROWS}")
    if (points := np.asarray(Y)).shape[1] != len(as_array(X)._cells):
        current().given.conversion.guesses.fit_width(points.shape[1])
    return points


def _euclidean(X: Any, Y: Any = None, *, squared: bool = False) -> Any:
    points = _points(X, Y)
    squares: Any = stand_in_for(squared_distances(columns_in(as_array(X)), points))
    return squares if squared else np.sqrt(squares)


def _rbf_kernel(X: Any, Y: Any = None, gamma: float | None = None) -> Any:
    squares = _euclidean(X, Y, squared=True)
    return np.exp(squares * -float(1 / X.shape[1] if gamma is None else gamma))


def _cosine_similarity(X: Any, Y: Any = None) -> Any:
    points = normalize(_points(X, Y))
    return _normalize(X) @ points.T


def _normalize(X: Any, norm: str = "l2", *, axis: int = 1) -> Any:
    if axis != 1:
        stop(f"normalizing each column {MIXES_ROWS}")
    return _through(Normalizer(norm), X)


def _through(step: Any, X: Any) -> Any:
    """Call a step that learns nothing."""
    return stand_in_for(columns_in(as_array(X)).transform_with(step))


def _cdist(XA: Any, XB: Any, metric: str = "euclidean") -> Any:
    if metric not in ("euclidean", "sqeuclidean", "cityblock"):
        unsupported(f"the metric {metric!r}")
    differences = as_array(XA).astype(float)[:, None] - _points(XA, XB).astype(float)
    terms = abs(differences) if metric == "cityblock" else differences * differences
    total = terms._along("cdist", 2, add_in_any_order)
    return np.sqrt(total) if metric == "euclidean" else total


def _hstack(blocks: Any, format: Any = None) -> Any:
    return stand_in_for(stack([*map(columns_in, blocks)], is_sparse=True, is_table=False))


def _softmax(x: Any, axis: Any = None) -> Any:
    powers = np.exp(as_array(x) - as_array(x).max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def _power(method: str, x: Any, lmbda: float) -> Any:
    """scikit-learn's PowerTransformer calls SciPy's function too."""
    step = SimpleNamespace(method=method, lambdas_=np.array([lmbda]))
    function = stats.boxcox if method == "box-cox" else stats.yeojohnson
    widens = function(np.array([1, 2], np.float32), lmbda).dtype == np.float64
    return as_array(x)._map(partial(powered, step, widens=widens))


def _normal(operation: str, x: Any) -> Any:
    return as_array(x).astype(float)._map(partial(arithmetic.apply, operation))


_BY_NAME: dict[str, Callable[..., Any]] = {
    "sklearn.euclidean_distances": _euclidean,
    "sklearn.rbf_kernel": _rbf_kernel,
    "sklearn.cosine_similarity": _cosine_similarity,
    "sklearn.normalize": _normalize,
    "sklearn.binarize": lambda X, threshold=0.0: _through(Binarizer(threshold=threshold), X),
    "scipy.cdist": _cdist,
    "scipy.softmax": _softmax,
    "scipy.boxcox": partial(_power, "box-cox"),
    "scipy.yeojohnson": partial(_power, "yeo-johnson"),
    "scipy.norm.ppf": partial(_normal, "normal_quantile"),
    "scipy.norm.cdf": partial(_normal, "normal_share"),
}
FUNCTIONS.update(_BY_NAME)
FUNCTIONS["scipy.hstack"] = _hstack
