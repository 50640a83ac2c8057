"""What CatBoost's estimators make of the raw scores: links, probabilities and labels."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.catboost.saved import Saved
from flatwood.frontends.parsing import integers, squeezed, within
from flatwood.ir import Builder, Output, Slots
from flatwood.ir.arrays import Ints, ensure
from flatwood.ir.links import sigmoid, softmax

MAX_CLASSES = 1 << 20
_MULTI_LABEL = ("MultiLogloss", "MultiCrossEntropy")
_CLASS_LOSSES = ("Logloss", "CrossEntropy", "Focal", "MultiClass", "MultiClassOneVsAll", *_MULTI_LABEL)
_LABEL_TYPES = {"Integer": np.int64, "Float": np.float64, "Boolean": np.bool_, "String": object}


def usual_prediction(saved: Saved) -> str:
    """The `prediction_type` of the estimator that fits the model's loss. A file names no estimator."""
    if saved.loss in _CLASS_LOSSES:
        return "Class"
    if saved.loss in ("Poisson", "Tweedie"):
        return "Exponent"
    return saved.loss if saved.loss == "RMSEWithUncertainty" else "RawFormulaVal"


def add_outputs(
    builder: Builder, saved: Saved, scores: Slots, prediction: str
) -> tuple[dict[str, Output], NDArray[Any] | None]:
    """The outputs for one of CatBoost's prediction types, and the classes if that is "Class"."""
    classes, trained = _classes(saved, len(scores))
    is_multiclass = len(scores) > 1 and saved.loss not in _MULTI_LABEL
    if is_multiclass:
        # A class that was declared, but absent from training, scores -inf.
        absent = builder.apply("copy", -math.inf) if len(classes) > len(scores) else scores[:1]
        by_class = np.repeat(absent, len(classes))
        by_class[trained] = scores
        scores = by_class
    outputs = {"raw_scores": squeezed(scores), "predict": squeezed(scores)}

    if prediction == "Exponent":
        outputs["predict"] = squeezed(builder.apply("exp", scores))
    elif prediction == "RMSEWithUncertainty":
        ensure(len(scores) == 2, "expected a mean and a spread")
        variance = builder.apply("exp", builder.apply("multiply", scores[1:], 2.0))
        outputs["predict"] = squeezed(np.concatenate([scores[:1], variance]))
    elif prediction == "Class" and is_multiclass:
        chances = (sigmoid if saved.loss == "MultiClassOneVsAll" else softmax)(builder, scores)
        outputs["predict"] = Output(builder.reduce("argmax", scores), flat=False, labels=True)
        outputs["predict_proba"] = Output(chances, flat=False)
    elif prediction == "Class":
        outputs |= _add_yes_or_no(builder, saved, scores)
    return outputs, classes if prediction == "Class" else None


def _add_yes_or_no(builder: Builder, saved: Saved, scores: Slots) -> dict[str, Output]:
    threshold = float(saved.info.get("binclass_probability_threshold", 0.5))
    ensure(0 <= threshold <= 1, "its probability threshold is not a probability")
    with np.errstate(divide="ignore"):
        border = -float(np.log(np.float64(1) / threshold - 1))
    is_yes, chances = builder.apply("greater", scores, border), sigmoid(builder, scores)
    if len(chances) == 1:
        chances = np.concatenate([builder.apply("subtract", 1.0, chances), chances])
    label = (
        squeezed(is_yes, "int64") if saved.loss in _MULTI_LABEL else Output(is_yes, flat=True, labels=True)
    )
    return {"predict": label, "predict_proba": Output(chances, flat=False)}


def _classes(saved: Saved, n_scores: int) -> tuple[NDArray[Any], Ints]:
    """The labels, and the positions among them of the classes that training saw."""
    n_trained = n_scores if saved.loss in _MULTI_LABEL else max(n_scores, 2)
    # Older versions kept this under another name, and for two classes only among the options.
    note = saved.note("class_params") or saved.note("multiclass_params")
    names = (note or saved.note("params").get("data_processing_options", {})).get("class_names")
    if names and len(names) == 1 and n_trained == 2:
        raise UnsupportedModelError("this CatBoost model saw only one class; refit it on two or more")
    trained = integers(note.get("class_to_label", range(n_trained)), "class_to_label", n_trained)
    classes: NDArray[Any]
    if names:
        classes = np.array(names, _LABEL_TYPES[note.get("class_label_type", "String")])
        ensure(all(isinstance(name, str | int | float) for name in names), "a class label is no plain value")
    else:
        count = max(int(note.get("classes_count", 0)), int(trained.max()) + 1)
        ensure(count <= MAX_CLASSES, f"it has {count:,} classes")
        classes = np.arange(count)
    distinct = len(set(trained.tolist())) == n_trained
    ensure(
        classes.ndim == 1 and distinct and within(trained, 0, len(classes)),
        "its classes do not fit its scores",
    )
    return classes, trained
