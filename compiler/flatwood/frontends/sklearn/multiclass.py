"""Classifiers that are made of binary ones: one against the rest, one against one, and output codes."""

from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.multiclass import _predict_binary, _threshold_for_binary_predict

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.columns import Columns
from flatwood.frontends.head import Head
from flatwood.frontends.registry import register
from flatwood.frontends.sklearn import heads, members
from flatwood.frontends.sklearn.release import RELEASE, release_of
from flatwood.ir import Builder, Output, Slots


@register(
    "sklearn.multiclass.OneVsRestClassifier",
    kind=members.KIND,
    reads="classes_ estimators_ label_binarizer_",
    ignores="estimator",
    count_inputs=members.count_inputs,
)
def one_vs_rest(estimator: Any, matrix: Columns) -> Head:
    """Convert a member for each class or label, or a lone one for two classes."""
    heads.require_classes(estimator)
    if estimator.label_binarizer_.sparse_input_:
        raise UnsupportedModelError(
            "this OneVsRestClassifier predicts a sparse matrix; set its label_binarizer_.sparse_input_ = "
            "False, to have the same labels in an array"
        )
    builder, each = matrix.builder, members.convert_each(estimator, matrix)
    scores, raw = _binary_scores(estimator, each)
    if estimator.label_binarizer_.y_type_ != "multiclass":
        label = builder.apply(
            "greater", scores.slots, _threshold_for_binary_predict(estimator.estimators_[0])
        )
    elif release_of(estimator) >= (1, 8):
        label = builder.reduce("argmax", scores.slots)
    else:  # a tie went to the last class
        label = builder.apply("subtract", len(each) - 1, builder.reduce("argmax", scores.slots[::-1]))
    is_label = not estimator.multilabel_
    outputs = {"raw_scores": scores, "predict": Output(label, is_label, "int64", labels=is_label)}
    if all("decision_function" in member.outputs for member in each):
        decisions = [member.outputs["decision_function"] for member in each]
        outputs["decision_function"] = members.side_by_side(decisions) if len(each) > 1 else decisions[0]
    if all("predict_proba" in member.outputs for member in each):
        proba = members.side_by_side([_last(member.outputs["predict_proba"]) for member in each])
        outputs["predict_proba"] = _shares(builder, proba) if is_label else proba
    return Head(outputs, raw, estimator.classes_)


def _shares(builder: Builder, proba: Output) -> Output:
    slots, precision = proba.slots, proba.precision
    slots = heads.with_complement(builder, slots, precision) if len(slots) == 1 else slots
    total = builder.reduce("sum", slots)
    total = builder.apply("replace_between", total, 0.0, 0.0, 1.0) if RELEASE >= (1, 7) else total
    return replace(proba, slots=builder.apply("divide", slots, total, precision=precision))


@register("sklearn.multiclass._ConstantPredictor", reads="y_")
def constant_member(estimator: Any, matrix: Columns) -> Head:
    """Convert the member for a label that every training row had, or none."""
    label = float(estimator.y_[0])
    proba = heads.constants(matrix.builder, [1 - label, label])
    outputs = dict.fromkeys(["raw_scores", "predict", "decision_function"], Output(proba[1:], True, "int64"))
    return Head(outputs | {"predict_proba": Output(proba, False)}, estimator.decision_function)


@register(
    "sklearn.multiclass.OneVsOneClassifier",
    kind=members.KIND,
    reads="classes_ estimators_",
    ignores="estimator pairwise_indices_",
)
def one_vs_one(estimator: Any, matrix: Columns) -> Head:
    """Convert the votes of a member for each pair of classes."""
    matrix.schema.use(matrix.origins)
    builder, each = matrix.builder, members.convert_each(estimator, matrix.as_array())
    first, second = (np.concatenate([m.predicts(builder, np.array([side])) for m in each]) for side in (0, 1))
    votes = count_votes(builder, first, second)
    scores = break_ties(builder, votes, _binary_scores(estimator, each)[0].slots)
    if len(each) > 1:
        return heads.by_score(builder, estimator, scores, None)
    head = heads.by_score(builder, estimator, scores[1:], None)
    label = builder.apply("greater", scores[1:], _threshold_for_binary_predict(estimator.estimators_[0]))
    return replace(head, outputs=head.outputs | {"predict": heads.labels(label)})


def count_votes(builder: Builder, for_first: Slots, for_second: Slots) -> Slots:
    """Add up what each pair of classes gives its first and its second. The pairs are (0, 1), (0, 2), ..."""
    count = round((1 + (1 + 8 * len(for_first)) ** 0.5) / 2)
    terms = np.zeros((count, count), np.int64)
    first, second = np.array(list(combinations(range(count), 2))).T
    terms[first, second], terms[second, first] = for_first, for_second
    return builder.reduce("sum", terms[~np.eye(count, dtype=bool)].reshape(count, -1))


def break_ties(builder: Builder, votes: Slots, confidences: Slots) -> Slots:
    """Add less than a third of a vote to each class. A pair's confidence is in its second class."""
    sums = count_votes(builder, builder.apply("multiply", confidences, -1.0), confidences)
    scale = builder.apply("multiply", builder.apply("add", builder.apply("absolute", sums), 1.0), 3.0)
    return builder.apply("add", votes, builder.apply("divide", sums, scale))


@register(
    "sklearn.multiclass.OutputCodeClassifier",
    kind=members.KIND,
    reads="classes_ code_book_ estimators_",
    ignores="code_size estimator",
    count_inputs=members.count_inputs,
)
def output_code(estimator: Any, matrix: Columns) -> Head:
    """Pick the class whose code is nearest to the members' scores, which is a linear rule."""
    scores, raw = _binary_scores(estimator, members.convert_each(estimator, matrix))
    weights, offsets = 2.0 * estimator.code_book_.T, -np.square(estimator.code_book_).sum(axis=1)
    nearness = matrix.with_scores(scores.slots, ColumnType(None)).linear(weights, offsets)
    outputs = {"raw_scores": Output(nearness.slots, False), "predict": heads.labels(nearness.argmax().slots)}
    return Head(outputs, lambda rows: raw(rows) @ weights + offsets, estimator.classes_)


def _binary_scores(estimator: Any, each: list[Head]) -> tuple[Output, Any]:
    """Each member's confidence in its second class, and the library's call for those."""

    def method_of(member: Any) -> str:
        if is_regressor(member):
            return "predict"
        return "decision_function" if hasattr(member, "decision_function") else "predict_proba"

    pairs = zip(each, estimator.estimators_, strict=True)
    scores = members.side_by_side([_last(members.output_of(head, method_of(m))) for head, m in pairs])
    return scores, members.call_each([partial(_predict_binary, member) for member in estimator.estimators_])


def _last(output: Output) -> Output:
    return replace(output, slots=output.slots[-1:])
