"""libsvm's models with a linear kernel, whose support vectors add up to one weight for each feature."""

from dataclasses import replace
from typing import Any

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.head import Head
from flatwood.frontends.matrix import Matrix
from flatwood.frontends.registry import names_in, register
from flatwood.frontends.sklearn import heads, multiclass
from flatwood.ir import Slots

_READS = "dual_coef_ intercept_ kernel support_vectors_ _dual_coef_ _n_support _sparse"
_IGNORES = """C cache_size class_weight class_weight_ coef0 degree epsilon fit_status_ gamma max_iter n_iter_
    nu shape_fit_ shrinking support_ tol __Xfit _effective_probability _gamma _intercept_ _num_iter _probA
    _probB"""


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
def classifier(estimator: Any, matrix: Matrix) -> Head:
    """Convert a weighted sum for each pair of classes, and their votes."""
    builder, sums = matrix.builder, _sums(estimator, matrix)
    if hasattr(estimator, "predict_proba"):
        raise UnsupportedModelError(
            f"{type(estimator).__name__} with probability=True is not supported; "
            "set_params(probability=False) keeps its labels, and a CalibratedClassifierCV around that gives "
            "probabilities"
        )
    if len(sums) == 1:
        return heads.by_score(builder, estimator, sums, None, positive="greater_equal")

    def votes(comparison: str) -> Slots:
        for_first = builder.apply(comparison, sums, 0.0)
        return multiclass.count_votes(builder, for_first, builder.apply("subtract", 1.0, for_first))

    scores = sums
    if estimator.decision_function_shape == "ovr":
        scores = multiclass.break_ties(builder, votes("greater_equal"), builder.apply("multiply", sums, -1.0))
    head = heads.by_score(builder, estimator, scores, None)
    label = builder.reduce("argmax", scores if estimator.break_ties else votes("greater"))
    return replace(head, outputs=head.outputs | {"predict": heads.labels(label)})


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
