"""libsvm's models with a linear kernel, whose support vectors add up to one weight for each feature."""

from dataclasses import replace
from typing import Any

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.columns import Columns
from flatwood.frontends.head import Head
from flatwood.frontends.matrix import Matrix
from flatwood.frontends.registry import names_in, register
from flatwood.frontends.sklearn import heads, multiclass
from flatwood.ir import Slots

_READS = "dual_coef_ intercept_ kernel support_vectors_ _dual_coef_ _n_support _sparse"
_IGNORES = """C cache_size class_weight class_weight_ coef0 degree epsilon fit_status_ gamma max_iter n_iter_
    nu shape_fit_ shrinking support_ tol __Xfit _effective_probability _gamma _intercept_ _num_iter _probA
    _probB"""
# With two classes, libsvm's solver needs no more than this for any score.
_MOST_SWEEPS = 2


@register(names_in("sklearn.svm", "SVR NuSVR"), kind="Linear regressors", reads=_READS, ignores=_IGNORES)
def regressor(estimator: Any, matrix: Matrix) -> Head:
    """Convert a regressor whose prediction is a weighted sum."""
    return heads.regressor(estimator, heads.values(_sums(estimator, matrix)))


@register(
    names_in("sklearn.svm", "SVC NuSVC"),
    kind="Linear classifiers",
    reads=f"{_READS} break_ties classes_ decision_function_shape probability",
    ignores=_IGNORES,
)
def classifier(estimator: Any, matrix: Columns) -> Head:
    """Convert a weighted sum for each pair of classes, and their votes."""
    builder, sums = matrix.builder, _sums(estimator, matrix)
    has_probabilities = hasattr(estimator, "predict_proba")
    if has_probabilities and (len(sums) > 1 or not len(estimator._probA)):
        raise UnsupportedModelError(
            f"{type(estimator).__name__} with probability=True is supported only if fitted so, on two "
            "classes; set_params(probability=False) keeps its labels, and a CalibratedClassifierCV around "
            "that gives probabilities"
        )
    if len(sums) == 1:
        score = matrix.with_scores(sums, ColumnType(None))
        proba = _probabilities(estimator, score) if has_probabilities else None
        return heads.by_score(builder, estimator, sums, proba, positive="greater_equal")

    def votes(comparison: str) -> Slots:
        for_first = builder.apply(comparison, sums, 0.0)
        return multiclass.count_votes(builder, for_first, builder.apply("subtract", 1.0, for_first))

    scores = sums
    if estimator.decision_function_shape == "ovr":
        scores = multiclass.break_ties(builder, votes("greater_equal"), builder.apply("multiply", sums, -1.0))
    head = heads.by_score(builder, estimator, scores, None)
    label = builder.reduce("argmax", scores if estimator.break_ties else votes("greater"))
    return replace(head, outputs=head.outputs | {"predict": heads.labels(label)})


def _probabilities(estimator: Any, score: Any) -> Slots:
    """Platt's sigmoid. libsvm then solves for what it already has, and stops early, which shows."""
    first = np.clip(1 / (1 + np.exp(estimator._probB[0] - score * estimator._probA[0])), 1e-7, 1 - 1e-7)
    second = 1 - first
    # It minimises p'Qp by changing each probability in turn. These are its roundings.
    Q = [[second * second, -second * first], [-second * first, first * first]]
    both = [0 * first + 0.5] * 2
    for _ in range(_MOST_SWEEPS):
        p, Qp = list(both), [row[0] * both[0] + row[1] * both[1] for row in Q]
        pQp = p[0] * Qp[0] + p[1] * Qp[1]
        is_done = (abs(Qp[0] - pQp) < 0.005 / 2) & (abs(Qp[1] - pQp) < 0.005 / 2)
        for side, row in enumerate(Q):
            change = (pQp - Qp[side]) / row[side]
            p[side], total = p[side] + change, 1 + change
            pQp = (pQp + change * (change * row[side] + 2 * Qp[side])) / total / total
            Qp = [(each + change * entry) / total for each, entry in zip(Qp, row, strict=True)]
            p = [each / total for each in p]
        both = [np.where(is_done, old, new) for old, new in zip(both, p, strict=True)]
    return np.concatenate([each.slots for each in both])


def _sums(estimator: Any, matrix: Matrix) -> Slots:
    if estimator.kernel != "linear":
        raise UnsupportedModelError(
            f"{type(estimator).__name__} with kernel={estimator.kernel!r} is not supported; "
            "refit it with kernel='linear', or use a model of trees"
        )
    matrix = matrix if estimator._sparse else matrix.dense_only()
    matrix.check()
    # libsvm adds a term for each support vector, one by one. Those largely cancel, but their errors do not.
    vectors = abs(estimator.support_vectors_)
    slack = float((abs(estimator.dual_coef_) @ vectors).max()) * max(vectors.shape[0] ** 0.5 / 4, 1)
    return matrix.builder.linear(matrix.numbers(), estimator.coef_.T, estimator.intercept_, slack=slack)
