"""CalibratedClassifierCV."""

from functools import partial
from typing import Any

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.sklearn import dispatch, heads
from flatwood.frontends.sklearn.heads import Head
from flatwood.frontends.sklearn.matrix import Matrix
from flatwood.ir import ALWAYS_FLOAT32, Builder, Output, Slots
from flatwood.ir.links import sigmoid, softmax

# What temperature scaling adds to a probability before it takes the logarithm.
LOG_OFFSET = 1e-12


def calibrated(estimator: Any, matrix: Matrix) -> Head:
    builder, folds = matrix.builder, []
    for index, fold in enumerate(estimator.calibrated_classifiers_):
        with dispatch.position(f"classifier {index + 1}", estimator):
            folds.append(_fold(builder, fold, dispatch.predict(fold.estimator, matrix)))
    mean = builder.apply("divide", heads.add_up(builder, folds), len(folds))
    return heads.by_probability(builder, estimator, mean)


def _fold(builder: Builder, fold: Any, member: Head) -> Slots:
    """One classifier's calibrated probabilities."""
    has_scores = hasattr(fold.estimator, "decision_function")
    name = "decision_function" if has_scores else "predict_proba"
    if name not in member.outputs:
        raise UnsupportedModelError(f"the {name} of {type(fold.estimator).__name__} is not supported")
    response = member.outputs[name]
    slots = response.slots[-1:] if len(fold.estimator.classes_) == 2 else response.slots
    if fold.method == "temperature":
        return _temperature(builder, fold.calibrators[0].beta_, slots, response, has_scores)

    curve = _sigmoid if fold.method == "sigmoid" else _isotonic
    pairs = zip(fold.calibrators, slots[:, None], strict=True)
    each = np.concatenate([curve(builder, calibrator, score) for calibrator, score in pairs])
    if len(fold.classes) == 2:
        proba = heads.with_complement(builder, each)
    else:
        positions = np.searchsorted(np.unique(fold.classes), fold.estimator.classes_)[: len(each)]
        proba = heads.normalise(builder, heads.place(builder, each, positions, len(fold.classes)))
    return builder.apply("replace_between", proba, 1.0, 1.0 + 1e-5, 1.0)


def _sigmoid(builder: Builder, calibrator: Any, score: Slots) -> Slots:
    line = builder.apply("add", builder.apply("multiply", score, calibrator.a_), calibrator.b_)
    return sigmoid(builder, builder.apply("multiply", line, -1.0))


def _isotonic(builder: Builder, calibrator: Any, score: Slots) -> Slots:
    knots, values = calibrator.X_thresholds_, calibrator.y_thresholds_
    if knots.dtype != np.float32 or len(knots) == 1:
        return builder.interpolate(score, knots, values)

    apply = partial(builder.apply, precision=ALWAYS_FLOAT32)
    # SciPy interpolates float32 in float32. A score's segment comes from staircases, whose steps lie
    # between one float32 and the next.
    score = apply("at_most", apply("at_least", score, knots[0]), knots[-1])
    inner = knots[1:-1].astype(np.float64)
    just_past = (inner + np.nextafter(knots[1:-1], np.float32(np.inf))) / 2
    stairs = np.concatenate([knots[:1], np.stack([inner, just_past], axis=1).ravel()])
    start, level, slope = (
        builder.interpolate(score, stairs, np.repeat(each, 2)[:-1])
        for each in (knots[:-1], values[:-1], np.diff(values) / np.diff(knots))
    )
    return apply("add", apply("multiply", slope, apply("subtract", score, start)), level)


def _temperature(builder: Builder, beta: Any, slots: Slots, response: Output, has_scores: bool) -> Slots:
    precision = heads.precision_of([response])
    apply = partial(builder.apply, precision=precision, round_constants=True)
    if has_scores:
        logits = np.concatenate([apply("multiply", slots, -1.0), slots]) if len(slots) == 1 else slots
        # A float64 `beta` widens float32 scores.
        precision = precision if beta.dtype == np.float32 else None
        return softmax(builder, builder.apply("multiply", logits, beta, precision=precision), precision)
    shifted = apply(
        "add", heads.with_complement(builder, slots, precision) if len(slots) == 1 else slots, LOG_OFFSET
    )
    # softmax(beta * log(p)) is p ** beta over its sum; dividing by the greatest p prevents underflow.
    ratios = builder.apply("divide", shifted, builder.reduce("max", shifted))
    terms = builder.apply("power", ratios, beta, precision=precision)
    return apply("divide", terms, builder.reduce("sum", terms))
