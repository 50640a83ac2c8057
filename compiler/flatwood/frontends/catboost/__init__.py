"""CatBoost: its estimators, and its .cbm and JSON files."""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from flatwood.frontends.catboost.binary import MAGIC, UnreadFeatureError, read_binary
from flatwood.frontends.catboost.columns import decode, hash_of, schema_of
from flatwood.frontends.catboost.export import read_export
from flatwood.frontends.catboost.forest import add_scores
from flatwood.frontends.catboost.oracle import answers_of, oracle_of_file
from flatwood.frontends.catboost.outputs import add_outputs, usual_prediction
from flatwood.frontends.catboost.saved import Saved
from flatwood.frontends.head import Head, Standalone
from flatwood.frontends.imported import Imported
from flatwood.frontends.matrix import Matrix
from flatwood.frontends.parsing import opening, reading, unfitted
from flatwood.frontends.registry import names_in, register
from flatwood.ir import Builder, Source
from flatwood.ir.arrays import ensure

# Only the first key is sure to be in the head of the file.
_EXPORT = re.compile(rb'\{\s*"(?:ctr_data|features_info|model_info|(?:oblivious_)?trees|scale_and_bias)"\s*:')


def _count_inputs(estimator: Any) -> int:
    _check_fitted(estimator)
    return len(estimator.feature_names_)


@register(
    names_in("catboost", "CatBoost CatBoostClassifier CatBoostRegressor CatBoostRanker"),
    kind="Symmetric and other trees, one-hot and counter features",
    count_inputs=_count_inputs,
)
def convert(estimator: Any, matrix: Matrix) -> Head:
    """Convert an estimator from the model that it saves."""
    import catboost

    _check_fitted(estimator)
    saved = read_binary(estimator._serialize_model())
    schema = schema_of(saved)
    matrix.expect_width(schema.n_inputs, estimator)
    prediction = "Class" if isinstance(estimator, catboost.CatBoostClassifier) else "RawFormulaVal"
    if isinstance(estimator, catboost.CatBoostRegressor):
        prediction = estimator._get_default_prediction_type()
    builder, answers = matrix.builder, answers_of(estimator)
    outputs, classes = add_outputs(builder, saved, add_scores(builder, saved, matrix.slots), prediction)
    standalone = Standalone(schema, answers, partial(decode, schema), hash_of=hash_of)
    return Head(outputs, answers["raw_scores"], classes, standalone)


def recognises(head: bytes) -> bool:
    """Return whether a file that starts so is CatBoost's."""
    return head.startswith(MAGIC) or bool(_EXPORT.match(opening(head)))


def import_file(path: Path, data: Any = None) -> Imported:
    """Read a model file, with the installed CatBoost, if that reads it alike, as the oracle."""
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
    """Validate a pickled model, as `files.states` says."""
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
    if not estimator.is_fitted():
        raise unfitted(estimator)


def _release(saved: Saved) -> str | None:
    """The release that trained the model, where its build left a tag."""
    tag = re.search(r"tags/v([0-9.]+)", str(saved.info.get("catboost_version_info")))
    return tag[1] if tag else None
