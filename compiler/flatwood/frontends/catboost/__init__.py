"""CatBoost: its estimators, and its .cbm and JSON files."""

import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.catboost.binary import MAGIC, read_binary
from flatwood.frontends.catboost.columns import present, schema_of
from flatwood.frontends.catboost.export import read_export
from flatwood.frontends.catboost.forest import add_scores
from flatwood.frontends.catboost.outputs import add_outputs, usual_prediction
from flatwood.frontends.catboost.saved import Saved
from flatwood.frontends.contract import Converted, Features
from flatwood.frontends.imported import Imported, Oracle
from flatwood.frontends.native import Answers, installed, opening, reading, unfitted
from flatwood.ir import Builder, Source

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
    return Converted(
        source, schema, outputs, _answers(estimator, prediction), classes, partial(present, schema)
    )


def recognises(head: bytes) -> bool:
    return head.startswith(MAGIC) or bool(_EXPORT.match(opening(head)))


def import_file(path: Path) -> Imported:
    with reading(path, "CatBoost"):
        content = path.read_bytes()
        is_binary = content.startswith(MAGIC)
        saved = read_binary(content) if is_binary else read_export(content)
        schema, prediction = schema_of(saved), usual_prediction(saved)
        builder = Builder(schema.n_inputs)
        outputs, classes = add_outputs(builder, saved, add_scores(builder, saved, builder.inputs), prediction)
        name = "CatBoostClassifier" if prediction == "Class" else "CatBoostRegressor"
        model = builder.finish(Source("CatBoost", _version(saved), name), schema, outputs, classes)
    # CatBoost's own JSON reader moves some leaves by one unit in the last place.
    catboost = installed("catboost") if is_binary else None
    if catboost is None:
        return Imported(model)
    try:
        answers = _answers(catboost.CatBoost().load_model(blob=content), prediction)
        # CatBoost reads its options only when it is first asked for an answer.
        answers["predict"](present(schema, np.zeros((1, schema.n_inputs))))
    except (catboost.CatBoostError, ValueError):
        return Imported(model)
    return Imported(model, Oracle(f"CatBoost {catboost.__version__}", answers, partial(present, schema)))


def _check_fitted(estimator: Any) -> None:
    import catboost

    if not isinstance(estimator, catboost.CatBoost):
        raise UnsupportedModelError(
            f"CatBoost's {type(estimator).__name__} is not a model; pass a fitted CatBoost estimator"
        )
    if not estimator.is_fitted():
        raise unfitted(estimator)


def _answers(estimator: Any, prediction: str) -> Answers:
    import catboost

    # The base class's method, since a ranker's own takes no prediction type.
    predict = partial(catboost.CatBoost.predict, estimator, thread_count=1, verbose=False)
    types = {"raw_scores": "RawFormulaVal", "predict": prediction}
    if prediction == "Class":
        types["predict_proba"] = "Probability"
    return {name: partial(predict, prediction_type=kind) for name, kind in types.items()}


def _version(saved: Saved) -> str:
    """The release that trained the model, where its build left a tag."""
    tag = re.search(r"tags/v([0-9.]+)", str(saved.info.get("catboost_version_info")))
    return tag[1] if tag else "unknown"
