"""Multi-layer perceptrons: a matrix product for each layer."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from flatwood.frontends import arithmetic
from flatwood.frontends.columns import Columns
from flatwood.frontends.head import Head
from flatwood.frontends.registry import register
from flatwood.frontends.sklearn import heads
from flatwood.frontends.sklearn.decomposition import product
from flatwood.ir import Output, Precision, Slots
from flatwood.ir.links import sigmoid, softmax

_ACTIVATIONS: dict[str, Callable[[Any], Any]] = {
    "identity": lambda X: X,
    "relu": lambda X: np.maximum(X, 0),
    "tanh": partial(arithmetic.apply, "tanh"),
    # The same function as 1 / (1 + exp(-x)), in a form that vectorises.
    "logistic": lambda X: arithmetic.apply("tanh", X * 0.5) * 0.5 + 0.5,
}

_READS = "activation classes_ coefs_ intercepts_ out_activation_ _label_binarizer"
_IGNORES = """alpha batch_size best_loss_ best_validation_score_ beta_1 beta_2 early_stopping epsilon
    hidden_layer_sizes learning_rate learning_rate_init loss loss_ loss_curve_ max_fun max_iter momentum
    n_iter_ n_iter_no_change n_layers_ n_outputs_ nesterovs_momentum power_t shuffle solver t_ tol
    validation_fraction validation_scores_ _best_coefs _best_intercepts _coef_indptr _intercept_indptr
    _no_improvement_count _optimizer _random_state"""


@register("sklearn.neural_network.MLPRegressor", kind="Neural networks", reads=_READS, ignores=_IGNORES)
def regressor(estimator: Any, X: Columns) -> Head:
    """Convert a network that predicts its last layer, or the exponential of it."""
    y, precision = _last_layer(estimator, X)
    y = X.builder.apply("exp", y, precision=precision) if estimator.out_activation_ == "exp" else y
    return heads.regressor(estimator, heads.values(y, precision))


@register("sklearn.neural_network.MLPClassifier", kind="Neural networks", reads=_READS, ignores=_IGNORES)
def classifier(estimator: Any, X: Columns) -> Head:
    """Convert a network that ends in a softmax, or in a sigmoid for each label."""
    builder, (logits, precision) = X.builder, _last_layer(estimator, X)
    if estimator.out_activation_ == "softmax":
        return heads.by_probability(builder, estimator, softmax(builder, logits, precision), precision)
    chances = sigmoid(builder, logits, precision)
    is_one_target = len(chances) == 1
    proba = heads.with_complement(builder, chances, precision) if is_one_target else chances
    # A network that has seen one class always predicts it.
    is_set = builder.apply("greater", chances, 0.5 if len(estimator.classes_) > 1 else 1.0)
    outputs = dict.fromkeys(["raw_scores", "predict_proba"], Output(proba, False, precision=precision))
    outputs["predict"] = Output(is_set, is_one_target, "int64", labels=is_one_target)
    return Head(outputs, estimator.predict_proba, estimator.classes_)


def _last_layer(network: Any, X: Columns) -> tuple[Slots, Precision]:
    first, *layers = zip(network.coefs_, network.intercepts_, strict=True)
    X = X.linear(*first)
    for weights, intercepts in layers:
        X = product(_ACTIVATIONS[network.activation](X), weights, intercepts)
    return X.slots, X.common_type.precision
