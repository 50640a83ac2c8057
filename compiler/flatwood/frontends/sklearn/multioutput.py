"""MultiOutputRegressor and MultiOutputClassifier, which have one member for each target."""

from dataclasses import replace
from typing import Any

from sklearn.base import is_classifier

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.head import Head
from flatwood.frontends.matrix import Matrix
from flatwood.frontends.registry import names_in, register
from flatwood.frontends.sklearn import members


@register(
    names_in("sklearn.multioutput", "MultiOutputClassifier MultiOutputRegressor"),
    kind=members.KIND,
    reads="classes_ estimators_",
    ignores="estimator",
    count_inputs=members.count_inputs,
)
def multi_output(estimator: Any, matrix: Matrix) -> Head:
    """Put the members' answers side by side, and their raw scores too."""
    each = members.convert_each(estimator, matrix)
    predictions = [member.outputs["predict"] for member in each]
    if not all(output.flat for output in predictions):
        raise UnsupportedModelError(
            f"a member of this {type(estimator).__name__} predicts a column, which gives the whole "
            "a third axis; compile each of its `estimators_`"
        )
    outputs = {
        "raw_scores": members.side_by_side([member.outputs["raw_scores"] for member in each]),
        "predict": members.side_by_side(predictions),
    }
    raw = members.call_each([member.raw for member in each])
    if not is_classifier(estimator):
        return Head(outputs, raw)
    # XGBoost's multi:softmax answers with plain integers.
    labels = any(output.labels for output in predictions)
    outputs["predict"] = replace(
        outputs["predict"], dtype=predictions[0].dtype, precision=None, labels=labels
    )
    if all("predict_proba" in member.outputs for member in each):
        proba = [member.outputs["predict_proba"] for member in each]
        widths = tuple(len(output.slots) for output in proba)
        outputs["predict_proba"] = replace(members.side_by_side(proba), split=widths)
    return Head(outputs, raw, list(estimator.classes_))
