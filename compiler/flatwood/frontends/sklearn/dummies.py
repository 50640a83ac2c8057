"""The baselines, which answer without reading their input."""

from typing import Any

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.head import Head
from flatwood.frontends.matrix import Matrix
from flatwood.frontends.registry import register
from flatwood.frontends.sklearn import heads
from flatwood.ir import Output

# They need only count the rows.
_ONE_ROW = [[0]]


@register(
    "sklearn.dummy.DummyRegressor",
    kind="Baselines",
    reads="constant_",
    ignores="constant n_outputs_ quantile strategy",
)
def dummy_regressor(estimator: Any, matrix: Matrix) -> Head:
    """Take the one prediction from the model itself."""
    answer = estimator.predict(_ONE_ROW)
    if answer.dtype.name not in ("float32", "float64", "int32", "int64"):
        raise UnsupportedModelError(f"DummyRegressor predicts {answer.dtype}; refit it on floats")
    slots = heads.constants(matrix.builder, answer.ravel())
    return heads.regressor(estimator, Output(slots, answer.ndim == 1, answer.dtype.name))


@register(
    "sklearn.dummy.DummyClassifier",
    kind="Baselines",
    reads="class_prior_ classes_ constant n_outputs_ _strategy",
    ignores="n_classes_ sparse_output_ strategy",
)
def dummy_classifier(estimator: Any, matrix: Matrix) -> Head:
    """Take the probabilities from the model itself. The greatest is that of its label."""
    if estimator._strategy not in ("prior", "most_frequent", "constant"):
        raise UnsupportedModelError(
            f"DummyClassifier with strategy={estimator._strategy!r} answers at random; use strategy='prior'"
        )
    if estimator.n_outputs_ > 1:
        raise UnsupportedModelError(
            "DummyClassifier with several targets is not supported; fit it inside a MultiOutputClassifier"
        )
    proba = heads.constants(matrix.builder, np.ravel(estimator.predict_proba(_ONE_ROW)))
    return heads.by_probability(matrix.builder, estimator, proba)
