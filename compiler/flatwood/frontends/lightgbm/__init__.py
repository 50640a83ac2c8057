"""LightGBM: its scikit-learn wrappers, its Booster and its text files."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.contract import Converted, Features
from flatwood.frontends.imported import Imported, Oracle
from flatwood.frontends.lightgbm.columns import schema_of
from flatwood.frontends.lightgbm.forest import add_forest
from flatwood.frontends.lightgbm.objectives import add_link
from flatwood.frontends.lightgbm.text import Saved, check_unread_parts, parse
from flatwood.frontends.native import Answers, installed, opening, reading, squeezed, understanding, unfitted
from flatwood.frontends.present import presenter
from flatwood.ir import Builder, Output, Source
from flatwood.ir.arrays import ensure

_QUIETLY = {"num_threads": 1, "verbosity": -1}
# A wrapper passes its parameters on to each prediction. It removes these, or they change no answer.
_IDLE_OPTIONS = re.compile(
    r"pred_(early_stop_(freq|margin)|leaf|contrib|name)"
    r"|predict_(raw_?score|leaf_index|contrib|disable_shape_check)|predict(ion)?_(name|result)"
)


def count_inputs(estimator: Any) -> int:
    return int(_booster_of(estimator).num_feature())


def convert(builder: Builder, estimator: Any, features: Features) -> Converted:
    import lightgbm

    booster, name = _booster_of(estimator), type(estimator).__name__
    features.expect(booster.num_feature(), name)
    with understanding("LightGBM"):
        _check_options(name, {} if estimator is booster else estimator.get_params())
        # The text stops at the best iteration, as `predict` does.
        saved = parse(booster.model_to_string())
    # Only a booster that is still training has not been through that text itself.
    exact_slope = float(booster.params.get("sigmoid", 1)) if hasattr(booster, "train_set") else None
    outputs, answers, classes = _add_booster(builder, saved, features, exact_slope), _answers(estimator), None

    if isinstance(estimator, lightgbm.LGBMClassifier):
        classes = estimator.classes_
        outputs["predict_proba"] = outputs["predict"]
        # With an objective of the user's own, both methods return the raw scores.
        if not callable(estimator.objective_):
            outputs |= _add_labels(builder, outputs["predict"])
        answers = {**answers, "predict_proba": partial(estimator.predict_proba, **_QUIETLY)}
        if hasattr(estimator, "decision_function"):
            outputs["decision_function"] = outputs["raw_scores"]
            answers = {**answers, "decision_function": partial(estimator.decision_function, **_QUIETLY)}
    schema = schema_of(saved, _category_columns(booster), features.is_raw)
    # A wrapper passes an array through scikit-learn's validation first.
    schema = replace(schema, keeps_objects=estimator is not booster)
    return Converted(Source("LightGBM", lightgbm.__version__, name), schema, outputs, answers, classes)


def recognises(head: bytes) -> bool:
    start = opening(head)
    is_dump = start.startswith(b"{") and b'"max_feature_idx"' in start
    return is_dump or (start.startswith(b"tree") and b"version=" in start[:64])


def import_file(path: Path) -> Imported:
    with reading(path, "LightGBM"):
        text = path.read_text("utf-8-sig")
        if text.lstrip().startswith("{"):
            raise UnsupportedModelError(
                "this is a LightGBM JSON dump, which rounds infinite thresholds and which LightGBM "
                "itself cannot load; save the model with booster.save_model('model.txt')"
            )
        saved = parse(text)
        builder = Builder(len(saved.names))
        source = Source("LightGBM", f"format {saved.header['version']}", "Booster")
        model = builder.finish(source, schema_of(saved), _add_booster(builder, saved, Features.raw(builder)))
    lightgbm = installed("lightgbm")
    if lightgbm is None:
        return Imported(model)
    try:
        booster = lightgbm.Booster(model_str=saved.checked_text())
    except lightgbm.basic.LightGBMError:
        return Imported(model)
    # The checked text lacks the parameters, which helped to find these columns.
    booster.category_columns = [i for i, each in model.schema.categories.items() if each.kind == "coded"]
    return Imported(
        model, Oracle(f"LightGBM {lightgbm.__version__}", _answers(booster), presenter(model.schema), booster)
    )


def check_state(state: Mapping[str, Any]) -> None:
    """See `frontends.states`. LightGBM's text names its format, but not its release."""
    import lightgbm

    text = state.get("_handle", state.get("handle"))
    ensure(isinstance(text, str), "it holds no trees")
    saved = parse(text)
    builder = Builder(len(saved.names))
    add_forest(builder, saved, Features.raw(builder))
    check_unread_parts(text, saved)
    # Given the sizes of its trees, LightGBM reads them in parallel, where any error ends the process.
    # Given the parameters of another release, it prints warnings.
    trees = re.sub(r"\ntree_sizes=.*", "", text.partition("\nparameters:\n")[0], count=1)
    try:
        lightgbm.Booster(model_str=trees)
    except lightgbm.basic.LightGBMError as error:
        raise ValueError(error) from None


def _answers(estimator: Any) -> Answers:
    predict = partial(estimator.predict, **_QUIETLY)
    return {"raw_scores": partial(predict, raw_score=True), "predict": predict}


def _booster_of(estimator: Any) -> Any:
    import lightgbm

    if isinstance(estimator, lightgbm.Booster):
        return estimator
    if not isinstance(estimator, lightgbm.LGBMModel):
        raise UnsupportedModelError(
            f"LightGBM's {type(estimator).__name__} is not one model; pass a Booster or a fitted LGBMModel"
        )
    if not estimator.__sklearn_is_fitted__():
        raise unfitted(estimator)
    return estimator.booster_


def _check_options(name: str, options: Mapping[str, Any]) -> None:
    for key, value in options.items():
        is_on = str(value).lower() not in ("false", "-", "none")
        if key.startswith("pred") and is_on and not _IDLE_OPTIONS.fullmatch(key):
            effect = "skips trees for some rows" if key == "pred_early_stop" else "flatwood does not know"
            raise UnsupportedModelError(
                f"{name} has {key} on, which {effect}; call set_params({key}=False) first"
            )


def _category_columns(booster: Any) -> Sequence[str | int] | None:
    """The columns of type category, if the user has named them or the Booster still has its table."""
    table = getattr(getattr(booster, "train_set", None), "data", None)
    kinds = [str(kind) for kind in getattr(table, "dtypes", ())]
    seen = [column for column, kind in enumerate(kinds) if kind == "category"]
    return getattr(booster, "category_columns", seen or None)


def _add_booster(
    builder: Builder, saved: Saved, features: Features, exact_slope: float | None = None
) -> dict[str, Output]:
    sums = add_forest(builder, saved, features)
    return {"raw_scores": squeezed(sums), "predict": squeezed(add_link(builder, saved, sums, exact_slope))}


def _add_labels(builder: Builder, linked: Output) -> dict[str, Output]:
    chances = linked.slots
    if linked.flat:
        chances = np.concatenate([builder.apply("subtract", 1.0, chances), chances])
    best = builder.reduce("argmax", chances)
    return {"predict": Output(best, flat=True, labels=True), "predict_proba": Output(chances, flat=False)}
