"""scikit-learn's estimators with the arithmetic of earlier releases, where the installed one lacks it.

Each has the name of the class that it derives from. `answers_as` is a release that answered so, which a
converter finds through `release_of`.
"""
# mypy: allow-subclassing-any

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn import calibration, ensemble, linear_model, multiclass, preprocessing, tree
from sklearn.utils import check_array
from sklearn.utils.extmath import softmax
from sklearn.utils.validation import FLOAT_DTYPES, validate_data

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.columns import Columns
from flatwood.frontends.files.upgrades.state import converted_as_its_base
from flatwood.frontends.head import Head
from flatwood.frontends.matrix import FLOAT32_LIMIT
from flatwood.frontends.sklearn import boosting, heads, trees
from flatwood.ir import Output, links


class _RefusesNaN:
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = False
        return tags


class DecisionTreeClassifier(_RefusesNaN, tree.DecisionTreeClassifier):
    """Refuses NaN."""


class DecisionTreeRegressor(_RefusesNaN, tree.DecisionTreeRegressor):
    """Refuses NaN."""


class ExtraTreeClassifier(_RefusesNaN, tree.ExtraTreeClassifier):
    """Refuses NaN."""


class ExtraTreeRegressor(_RefusesNaN, tree.ExtraTreeRegressor):
    """Refuses NaN."""


def _isolation_forest(estimator: Any, matrix: Columns) -> Head:
    matrix.check(FLOAT32_LIMIT)
    return trees.isolation_forest(estimator, matrix)


@converted_as_its_base(_isolation_forest)
class IsolationForest(_RefusesNaN, ensemble.IsolationForest):
    """Refuses NaN."""

    def _score_samples(self, X: Any) -> Any:
        return super()._score_samples(check_array(X, accept_sparse="csr", dtype=np.float32))


def _gradient_boosting(estimator: Any, matrix: Columns) -> Head:
    head = boosting.gradient_boosting(estimator, matrix)
    if estimator.loss == "exponential":
        return head
    label = Output(
        matrix.builder.reduce("argmax", head.outputs["predict_proba"].slots), True, "int64", labels=True
    )
    return replace(head, outputs=head.outputs | {"predict": label})


@converted_as_its_base(_gradient_boosting)
class GradientBoostingClassifier(ensemble.GradientBoostingClassifier):
    """Starts from logarithms that are not centred, and gives a tie to the first class."""

    def _raw_predict_init(self, X: Any) -> Any:
        if isinstance(self.init_, str):
            return super()._raw_predict_init(X)
        proba = self.init_.predict_proba(X)
        if proba.shape[1] > 2:
            return np.log(proba)
        return np.log(proba[:, 1:] / (1 - proba[:, 1:])) * (0.5 if self.loss == "exponential" else 1.0)

    def predict(self, X: Any) -> Any:
        """Return the likeliest class."""
        if self.loss == "exponential":
            return super().predict(X)
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def _ada_boost(estimator: Any, matrix: Columns) -> Head:
    if not all(map(trees.is_plain_tree, estimator.estimators_)):
        raise UnsupportedModelError(
            "this earlier release's AdaBoostClassifier is supported only over trees; fit the model again"
        )
    builder, count = matrix.builder, len(estimator.classes_)
    matrix.check(FLOAT32_LIMIT)
    members = zip(estimator.estimators_, estimator.estimator_weights_, strict=False)
    forest = [
        trees.read_tree(each, estimator.votes(trees.leaf_values(each), weight)) for each, weight in members
    ]
    means = builder.apply(
        "divide", trees.add_forest(matrix, forest, np.zeros(count)), estimator.estimator_weights_.sum()
    )
    if count > 2:
        return heads.by_score(
            builder, estimator, means, links.softmax(builder, builder.apply("divide", means, count - 1))
        )
    scores = builder.apply("subtract", means[1:], means[:1])
    return heads.by_score(builder, estimator, scores, heads.logistic(builder, scores))


@converted_as_its_base(_ada_boost)
class AdaBoostClassifier(ensemble.AdaBoostClassifier):
    """SAMME.R, and the SAMME in which a member gave nothing to the other classes."""

    algorithm: str

    def votes(self, proba: Any, weight: float) -> Any:
        """Return what a member with these probabilities adds to each class."""
        count = proba.shape[1]
        if self.algorithm == "SAMME":
            return (proba.argmax(axis=1)[:, None] == np.arange(count)) * weight
        logs = np.log(proba.clip(np.finfo(proba.dtype).eps))
        return (count - 1) * (logs - 1.0 / count * logs.sum(axis=1, keepdims=True))

    def decision_function(self, X: Any) -> Any:
        """Return the mean of the members' votes."""
        X, members = self._check_X(X), zip(self.estimators_, self.estimator_weights_, strict=False)
        means = (
            sum(self.votes(each.predict_proba(X), weight) for each, weight in members)
            / self.estimator_weights_.sum()
        )
        return means[:, 1] - means[:, 0] if len(self.classes_) == 2 else means


class _ChoosesLink:
    """`multi_class` is "ovr" with many classes, or "multinomial" with two."""

    def predict_proba(self: Any, X: Any) -> Any:
        if self.multi_class == "ovr":
            return self._predict_proba_lr(X)
        scores = self.decision_function(X)
        return softmax(np.column_stack([-scores, scores]))


@converted_as_its_base()
class LogisticRegression(_ChoosesLink, linear_model.LogisticRegression):
    """Has `multi_class`."""


@converted_as_its_base()
class LogisticRegressionCV(_ChoosesLink, linear_model.LogisticRegressionCV):
    """Has `multi_class`."""


@converted_as_its_base()
class StandardScaler(preprocessing.StandardScaler):
    """Does not round its constants for float32 input."""

    answers_as = (1, 7)

    def transform(self, X: Any, copy: bool | None = None) -> Any:
        """Return the scaled rows."""
        if issparse(X):
            return super().transform(X, copy)
        X = validate_data(self, X, reset=False, copy=True, dtype=FLOAT_DTYPES, ensure_all_finite="allow-nan")
        X -= self.mean_ if self.with_mean else 0
        X /= self.scale_ if self.with_std else 1
        return X


@converted_as_its_base()
class OneVsRestClassifier(multiclass.OneVsRestClassifier):
    """Gives a tie to the last class."""

    answers_as = (1, 7)

    def predict(self, X: Any) -> Any:
        """Return each row's class, or its labels."""
        if self.label_binarizer_.y_type_ != "multiclass":
            return super().predict(X)
        scores = np.column_stack([multiclass._predict_binary(member, X) for member in self.estimators_])
        return self.classes_[::-1][scores[:, ::-1].argmax(axis=1)]


class _CalibratedClassifier(calibration._CalibratedClassifier):
    """Calibrates scores if there are any, and else the probabilities as they are."""

    answers_as = (1, 9)

    def predict_proba(self, X: Any) -> Any:
        member, count = self.estimator, len(self.classes)
        scores = (getattr(member, "decision_function", None) or member.predict_proba)(X)
        scores = scores.reshape(len(scores), -1)[:, -len(self.calibrators) :]
        each = np.column_stack(
            [curve.predict(s) for curve, s in zip(self.calibrators, scores.T, strict=True)]
        ).astype(float)
        if count == 2:
            proba = np.hstack([1.0 - each, each])
        else:
            proba = np.zeros((len(each), count))
            proba[:, np.searchsorted(self.classes, member.classes_)[: each.shape[1]]] = each
            total = proba.sum(axis=1, keepdims=True)
            proba = np.divide(proba, total, out=np.full_like(proba, 1 / count), where=total != 0)
        return np.where((proba > 1.0) & (proba <= 1.0 + 1e-5), 1.0, proba)
