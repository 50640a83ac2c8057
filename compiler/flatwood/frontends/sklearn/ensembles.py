"""AdaBoost, Bagging and Voting, over members of any supported kind."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.column_types import precision_of
from flatwood.frontends.columns import Columns
from flatwood.frontends.head import Head
from flatwood.frontends.matrix import Matrix
from flatwood.frontends.registry import names_in, register
from flatwood.frontends.sklearn import heads, trees
from flatwood.frontends.sklearn.members import KIND, columns_of, convert_each, count_inputs
from flatwood.ir import Builder, Output, Slots
from flatwood.ir.arrays import Floats
from flatwood.ir.links import softmax

# The fields that only steer or record AdaBoost.
BOOSTING = "algorithm estimator estimator_ estimator_errors_ learning_rate loss n_classes_ n_estimators"

_VOTES = names_in("sklearn.ensemble", "VotingClassifier VotingRegressor")
_VOTE_READS = "classes_ estimators estimators_ flatten_transform voting weights"
_VOTE_IGNORES = "le_ named_estimators_"


@register(
    "sklearn.ensemble.AdaBoostRegressor",
    kind=KIND,
    reads="classes_ estimator_weights_ estimators_",
    ignores=BOOSTING,
)
def ada_boost_regressor(estimator: Any, matrix: Matrix) -> Head:
    """Convert the weighted median of the members' predictions."""
    matrix.check()
    matrix.schema.use(matrix.origins)
    outputs = [member.outputs["predict"] for member in convert_each(estimator, matrix.as_array())]
    predictions = np.concatenate([output.slots for output in outputs])
    median = matrix.builder.weighted_median(predictions, estimator.estimator_weights_[: len(outputs)])
    return heads.regressor(estimator, heads.values(median, precision_of(outputs)))


@register(
    "sklearn.ensemble.AdaBoostClassifier",
    kind=KIND,
    reads="classes_ estimator_weights_ estimators_",
    ignores=BOOSTING,
)
def ada_boost_classifier(estimator: Any, matrix: Matrix) -> Head:
    """Convert the members' weighted votes."""
    builder, count = matrix.builder, len(estimator.classes_)
    matrix.check()
    matrix.schema.use(matrix.origins)
    # Of two classes, the first one's score is the second's with the other sign.
    classes = estimator.classes_[1:] if count == 2 else estimator.classes_
    votes = [(weight, -1 / max(count - 1, 1) * weight) for weight in estimator.estimator_weights_]
    if _are_trees(estimator):
        forest = []
        for member, vote in zip(estimator.estimators_, votes, strict=False):
            trees.check_input(member, matrix)
            predicted = member.classes_[trees.leaf_values(member).argmax(axis=1)]
            forest.append(trees.read_tree(member, np.where(predicted[:, None] == classes, *vote)))
        sums = trees.add_forest(matrix, forest, np.zeros(len(classes)))
    else:
        members = zip(convert_each(estimator, matrix.as_array()), votes, strict=False)
        sums = heads.add_up(
            builder, [builder.apply("select", m.predicts(builder, classes), *v) for m, v in members]
        )
    means = builder.apply("divide", sums, estimator.estimator_weights_.sum())
    if count == 2:
        scores = builder.apply("multiply", means, 2.0)
        return heads.by_score(builder, estimator, scores, heads.logistic(builder, scores))
    return heads.by_score(
        builder, estimator, means, softmax(builder, builder.apply("divide", means, count - 1))
    )


@register(
    names_in("sklearn.ensemble", "BaggingClassifier BaggingRegressor"),
    kind=KIND,
    reads="classes_ estimators_ estimators_features_ n_estimators",
    ignores=f"{trees.SAMPLING} n_classes_ _max_features _max_samples",
)
def bagging(estimator: Any, matrix: Matrix) -> Head:
    """Convert the mean of members that each see some of the columns."""
    builder, count = matrix.builder, estimator.n_estimators
    if _are_trees(estimator):
        means = builder.apply("divide", _bagged_trees(estimator, matrix), count)
        if is_classifier(estimator):
            return heads.by_probability(builder, estimator, means)
        return heads.regressor(estimator, heads.values(means))

    matrix.schema.use(matrix.origins)
    members = convert_each(estimator, matrix.as_array(), estimator.estimators_features_)
    if not is_classifier(estimator):
        return heads.regressor(estimator, _mean(builder, [member.outputs["predict"] for member in members]))
    # Members are fitted on the classes' positions, and may not have seen them all.
    positions = np.arange(len(estimator.classes_))
    shares = [
        heads.place(builder, member.outputs["predict_proba"].slots, member.classes, len(positions))
        if "predict_proba" in member.outputs
        else member.predicts(builder, positions)
        for member in members
    ]
    head = heads.by_probability(
        builder, estimator, builder.apply("divide", heads.add_up(builder, shares), count)
    )
    if all("decision_function" in m.outputs and len(m.classes) == len(positions) for m in members):
        head.outputs["decision_function"] = _mean(builder, [m.outputs["decision_function"] for m in members])
    return head


def _bagged_trees(estimator: Any, matrix: Matrix) -> Slots:
    """The members' sum, as one forest."""
    forest = []
    for member, features in zip(estimator.estimators_, estimator.estimators_features_, strict=True):
        trees.check_input(member, matrix.take(features))
        value = trees.leaf_values(member)
        if is_classifier(estimator):
            known, value = value, np.zeros((len(value), len(estimator.classes_)))
            value[:, member.classes_] = known
        forest.append(trees.read_tree(member, value, features))
    return trees.add_forest(matrix, forest, np.zeros(value.shape[1]))


@register(_VOTES, role="step", kind=KIND, reads=_VOTE_READS, ignores=_VOTE_IGNORES)
def ballots(estimator: Any, matrix: Columns) -> Columns:
    """Put the members' answers side by side."""
    is_soft = is_classifier(estimator) and estimator.voting == "soft"
    if is_soft and not estimator.flatten_transform:
        raise UnsupportedModelError("its `transform` gives three dimensions; set flatten_transform=True")
    first, *others = (
        columns_of(member, "predict_proba" if is_soft else "predict", matrix)
        for member in convert_each(estimator, replace(matrix, is_shared=True))
    )
    return first.beside(others).as_array()


@register(
    _VOTES, role="model", kind=KIND, reads=_VOTE_READS, ignores=_VOTE_IGNORES, count_inputs=count_inputs
)
def voting(estimator: Any, matrix: Matrix) -> Head:
    """Convert the weighted mean of the members' answers, or the tally of their labels."""
    builder, weights = matrix.builder, estimator._weights_not_none
    members = convert_each(estimator, replace(matrix, is_shared=True))
    if not is_classifier(estimator):
        return heads.regressor(estimator, _mean(builder, [m.outputs["predict"] for m in members], weights))
    if estimator.voting == "soft":
        if not all("predict_proba" in member.outputs for member in members):
            raise UnsupportedModelError("a member has no predict_proba to vote with; use voting='hard'")
        mean = _mean(builder, [member.outputs["predict_proba"] for member in members], weights)
        return heads.by_probability(builder, estimator, mean.slots, mean.precision)

    positions = np.arange(len(estimator.classes_))
    weights = np.ones(len(members)) if weights is None else np.asarray(weights, np.float64)
    votes = [
        builder.apply("multiply", m.predicts(builder, positions), w)
        for m, w in zip(members, weights, strict=True)
    ]
    tally = heads.add_up(builder, votes)
    label = heads.labels(builder.reduce("argmax", tally))
    outputs = {"raw_scores": Output(tally, False), "predict": label}
    return Head(outputs, partial(_tally, estimator, weights), estimator.classes_)


def _tally(estimator: Any, weights: Floats, rows: Any) -> Any:
    """The weighted votes for each class, from the library's own predictions."""
    return np.array(
        [np.bincount(votes, weights, len(estimator.classes_)) for votes in estimator._predict(rows)]
    )


def _mean(builder: Builder, outputs: Sequence[Output], weights: Any = None) -> Output:
    """The members' average, as `np.average` computes it for a batch."""
    terms, precision = [output.slots for output in outputs], precision_of(outputs)
    total: Any = len(terms)
    if weights is not None:
        weights = np.asarray(weights)
        precision = precision if np.result_type(weights, np.float32) == np.float32 else None
        total = weights.sum(dtype=np.float64)
        weighted = zip(terms, weights, strict=True)
        terms = [builder.apply("multiply", term, weight, precision=precision) for term, weight in weighted]
    sums = heads.add_up(builder, terms, precision)
    mean = builder.apply("divide", sums, total, precision=precision, round_constants=True)
    return Output(mean, outputs[0].flat, precision=precision)


def _are_trees(estimator: Any) -> bool:
    """Whether the members are plain trees, whose votes can then be summed as one forest."""
    return all(trees.is_plain_tree(member) for member in estimator.estimators_)
