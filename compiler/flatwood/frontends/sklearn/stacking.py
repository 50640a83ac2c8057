"""Stacks and chains, in which one model reads the answers of others."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from flatwood.errors import UnsupportedModelError
from flatwood.frontends import dispatch
from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.columns import Columns
from flatwood.frontends.head import Head
from flatwood.frontends.matrix import FLOAT32_LIMIT
from flatwood.frontends.registry import names_in, register
from flatwood.frontends.sklearn import members, pipelines
from flatwood.ir import Output

_STACKS = names_in("sklearn.ensemble", "StackingClassifier StackingRegressor")
_STACK_READS = "classes_ estimators_ final_estimator_ passthrough stack_method_ _label_encoder"
_STACK_IGNORES = "cv estimators final_estimator named_estimators_ stack_method _n_feature_outs"


@register(_STACKS, role="step", kind=members.KIND, reads=_STACK_READS, ignores=_STACK_IGNORES)
def stacked_answers(estimator: Any, matrix: Columns) -> Columns:
    """Put the members' answers side by side, and perhaps the columns after them."""
    if isinstance(getattr(estimator, "classes_", None), list):
        raise UnsupportedModelError(
            "StackingClassifier with several labels per row is not supported; "
            "fit it inside a MultiOutputClassifier"
        )
    matrix, answers = replace(matrix, is_shared=True), []
    for member, method in zip(members.convert_each(estimator, matrix), estimator.stack_method_, strict=True):
        answer = members.columns_of(member, method, matrix)
        answers.append(
            answer[:, 1:] if method == "predict_proba" and len(estimator.classes_) == 2 else answer
        )
    return _joined([*answers, matrix] if estimator.passthrough else answers)


@register(
    _STACKS,
    role="model",
    kind=members.KIND,
    reads=_STACK_READS,
    ignores=_STACK_IGNORES,
    count_inputs=members.count_inputs,
)
def stacking(estimator: Any, matrix: Columns) -> Head:
    """Convert the members, and then the final estimator on their answers."""
    features, classes = stacked_answers(estimator, matrix), getattr(estimator, "classes_", None)
    with dispatch.position("final_estimator", estimator):
        final = dispatch.convert_model(estimator.final_estimator_, features)
    outputs = dict(final.outputs)
    if classes is not None:  # the final estimator was fitted on the classes' positions
        outputs["predict"] = Output(outputs["predict"].slots, True, "int64", labels=True)
    return Head(outputs, partial(pipelines.after, [estimator], final.raw), classes)


@register(
    names_in("sklearn.multioutput", "ClassifierChain RegressorChain"),
    kind=members.KIND,
    reads="chain_method_ classes_ estimators_ order_",
    ignores="base_estimator chain_method cv estimator order",
)
def chain(estimator: Any, matrix: Columns) -> Head:
    """Convert members that each read the columns and the answers of those before. All is in float64."""
    if is_classifier(estimator) and any(len(known) != 2 for known in estimator.classes_):
        raise UnsupportedModelError(
            "ClassifierChain is supported only with two classes for each target; use a MultiOutputClassifier"
        )
    if matrix.sparse != "never":  # members get a COO matrix, in which XGBoost refuses what overflows float32
        matrix.check(limit=FLOAT32_LIMIT)
    features, links = matrix.validate().with_values(matrix.slots, ColumnType(None)), []
    for index in range(len(estimator.estimators_)):
        links.append(members.convert_one(estimator, index, features))
        answer = members.columns_of(links[-1], getattr(estimator, "chain_method_", "predict"), matrix)
        features = _joined([features, answer[:, -1]])

    outputs, by_target = {}, [links[place] for place in np.argsort(estimator.order_)]
    for method in "predict", "predict_proba", "decision_function":
        if all(method in link.outputs for link in links):
            slots = [members.columns_of(link, method, matrix).slots[-1] for link in by_target]
            outputs[method] = Output(np.array(slots), False)
    raw = list(outputs)[-1]
    return Head({"raw_scores": outputs[raw], **outputs}, getattr(estimator, raw), _classes(estimator))


def _classes(chain: Any) -> Any:
    return list(chain.classes_) if is_classifier(chain) else None


def _joined(blocks: list[Columns]) -> Columns:
    """Put answers beside columns, in a matrix that is sparse if those are."""
    joined = pipelines.stack(blocks, any(block.sparse == "always" for block in blocks), is_table=False)
    return replace(joined, sparse="input") if any(block.sparse == "input" for block in blocks) else joined
