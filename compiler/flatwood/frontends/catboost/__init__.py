"""CatBoost: its estimators, and its .cbm and JSON files."""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.catboost.binary import MAGIC, UnreadFeatureError, read_binary
from flatwood.frontends.catboost.columns import present, schema_of
from flatwood.frontends.catboost.export import read_export
from flatwood.frontends.catboost.forest import add_scores
from flatwood.frontends.catboost.oracle import answers_of, oracle_of_file
from flatwood.frontends.catboost.outputs import add_outputs, usual_prediction
from flatwood.frontends.catboost.saved import Saved
from flatwood.frontends.contract import Converted, Features
from flatwood.frontends.imported import Imported
from flatwood.frontends.native import opening, reading, unfitted
from flatwood.ir import Builder, Source
from flatwood.ir.arrays import ensure

# Only the first key is sure to be in the head of the file.
_EXPORT = re.compile(rb'\{\s*"(?:ctr_data|features_info|model_info|(?:oblivious_)?trees|scale_and_bias)"\s*:')


def count_inputs(estimator: Any) -> int:
    _check_fitted(estimator)
    return len(estimator.feature_names_)


def convert(builder: Builder, estimator: Any, features: Features) -> Converted:
    import catboost

    name = type(estimator).__name__
    _check_fitted(estimator)
    saved = read_binary(estimator._serialize_model())
    schema = schema_of(saved)
    features.expect(schema.n_inputs, name)
    prediction = "Class" if isinstance(estimator, catboost.CatBoostClassifier) else "RawFormulaVal"
    if isinstance(estimator, catboost.CatBoostRegressor):
        prediction = estimator._get_default_prediction_type()
    outputs, classes = add_outputs(builder, saved, add_scores(builder, saved, features.slots), prediction)
    source = Source("CatBoost", catboost.__version__, name)
    return Converted(source, schema, outputs, answers_of(estimator), classes, partial(present, schema))


def recognises(head: bytes) -> bool:
    return head.startswith(MAGIC) or bool(_EXPORT.match(opening(head)))


def import_file(path: Path) -> Imported:
    with reading(path, "CatBoost"):
        content = path.read_bytes()
        saved = read_binary(content) if content.startswith(MAGIC) else read_export(content)
        schema, prediction = schema_of(saved), usual_prediction(saved)
        builder = Builder(schema.n_inputs)
        outputs, classes = add_outputs(builder, saved, add_scores(builder, saved, builder.inputs), prediction)
        name = "CatBoostClassifier" if prediction == "Class" else "CatBoostRegressor"
        model = builder.finish(
            Source("CatBoost", _release(saved) or "unknown", name), schema, outputs, classes
        )
    return Imported(model, oracle_of_file(path, content, name, schema))


def check_state(state: Mapping[str, Any]) -> str | None:
    """See `frontends.states`."""
    if "__model" not in state:
        return None
    ensure(state["__model"].startswith(MAGIC), "it is not in CatBoost's format")
    try:
        saved = read_binary(state["__model"])
    except UnreadFeatureError:  # commands that compile nothing can still use it
        return None
    builder = Builder(schema_of(saved).n_inputs)
    add_scores(builder, saved, builder.inputs)
    return _release(saved)


def _check_fitted(estimator: Any) -> None:
    import catboost

    if not isinstance(estimator, catboost.CatBoost):
        raise UnsupportedModelError(
            f"CatBoost's {type(estimator).__name__} is not a model; pass a fitted CatBoost estimator"
        )
    if not estimator.is_fitted():
        raise unfitted(estimator)


def _release(saved: Saved) -> str | None:
    """The release that trained the model, where its build left a tag."""
    tag = re.search(r"tags/v([0-9.]+)", str(saved.info.get("catboost_version_info")))
    return tag[1] if tag else None
