"""CalibratedClassifierCV, and IsotonicRegression by itself."""

from functools import partial
from typing import Any

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends import dispatch
from flatwood.frontends.column_types import precision_of
from flatwood.frontends.fields import Fields
from flatwood.frontends.head import Head
from flatwood.frontends.matrix import FLOAT32_LIMIT, FLOAT64_LIMIT, Matrix
from flatwood.frontends.registry import register
from flatwood.frontends.sklearn import heads
from flatwood.frontends.sklearn.release import SCIPY_RELEASE, release_of
from flatwood.frontends.sklearn.scalars import precision_beside
from flatwood.ir import ALWAYS_FLOAT32, Builder, Output, Precision, Slots
from flatwood.ir.arrays import Floats
from flatwood.ir.links import sigmoid, softmax

_FOLD = Fields("calibrators classes estimator method")
_CALIBRATORS = {
    "sigmoid": Fields("a_ b_"),
    "temperature": Fields("beta_"),
    "isotonic": Fields(
        "X_thresholds_ y_thresholds_", "X_max_ X_min_ f_ increasing increasing_ out_of_bounds y_max y_min"
    ),
}

# From 1.10 on, a classifier's probabilities come before its scores, and the answer keeps their type.
PREFERS_PROBABILITIES = (1, 10)
# What temperature scaling added until then to a probability, before it took the logarithm.
LOG_OFFSET = 1e-12


@register(
    "sklearn.calibration.CalibratedClassifierCV",
    kind="Ensembles of any supported models",
    reads="calibrated_classifiers_ classes_",
    ignores="cv ensemble estimator method",
    count_inputs=lambda whole: dispatch.count_inputs(whole.calibrated_classifiers_[0].estimator),
)
def calibrated(estimator: Any, matrix: Matrix) -> Head:
    """Convert the mean of each fold's calibrated probabilities."""
    builder, folds = matrix.builder, []
    for index, fold in enumerate(estimator.calibrated_classifiers_):
        with dispatch.position(f"classifier {index + 1}", estimator):
            folds.append(_fold(builder, fold, dispatch.convert_model(fold.estimator, matrix)))
    precision = precision_of(folds) if _prefers_probabilities(fold) else None
    total = heads.add_up(builder, [fold.slots for fold in folds], precision)
    mean = builder.apply("divide", total, len(folds), precision=precision)
    return heads.by_probability(builder, estimator, mean, precision)


@register(
    "sklearn.isotonic.IsotonicRegression",
    role="model",
    kind="Curves",
    reads=f"{_CALIBRATORS['isotonic'].reads} out_of_bounds",
    ignores=_CALIBRATORS["isotonic"].ignores,
    count_inputs=lambda _: 1,
)
def isotonic_regression(estimator: Any, matrix: Matrix) -> Head:
    """Convert a curve over one column, in the type of its knots."""
    builder, knots = matrix.builder, estimator.X_thresholds_
    precision, limit = (ALWAYS_FLOAT32, FLOAT32_LIMIT) if knots.dtype == np.float32 else (None, FLOAT64_LIMIT)
    matrix.expect_width(1, estimator)
    matrix.dense_only().check(limit)
    x = builder.apply("copy", matrix.numbers(knots.dtype.name), precision=precision)
    y = _isotonic(builder, estimator, x)
    if estimator.out_of_bounds != "clip" and len(knots) > 1:
        inside = builder.apply("at_most", builder.apply("at_least", x, knots[0]), knots[-1])
        y = builder.apply("select", builder.apply("equal", x, inside), y, np.nan)
    if estimator.out_of_bounds == "raise":
        builder.require(y, matrix.origins, allow_nan=False, limit=np.inf)
    return heads.regressor(estimator, heads.values(y, precision))


def _fold(builder: Builder, fold: Any, member: Head) -> Output:
    """One classifier's calibrated probabilities."""
    if fold.method not in _CALIBRATORS:
        raise UnsupportedModelError(f"the method {fold.method!r} is not supported; refit it with 'sigmoid'")
    _FOLD.check(fold)
    for calibrator in fold.calibrators:
        _CALIBRATORS[fold.method].check(calibrator)
    order = ["decision_function", "predict_proba"][:: -1 if _prefers_probabilities(fold) else 1]
    name = next(name for name in order if hasattr(fold.estimator, name))
    if name not in member.outputs:
        raise UnsupportedModelError(f"the {name} of {type(fold.estimator).__name__} is not supported")
    slots, precision = member.outputs[name].slots, precision_of([member.outputs[name]])
    slots = slots[-1:] if len(fold.estimator.classes_) == 2 else slots
    takes_logits = name == "predict_proba" and _prefers_probabilities(fold) and fold.method != "isotonic"
    slots = _within_eps(builder, slots, precision) if takes_logits else slots
    if fold.method == "temperature":
        return _temperature(builder, fold, slots, precision, name == "predict_proba")

    slots = _logit(builder, slots, precision) if takes_logits else slots
    curve = partial(_sigmoid, precision) if fold.method == "sigmoid" else _isotonic
    pairs = zip(fold.calibrators, slots[:, None], strict=True)
    each = np.concatenate([curve(builder, calibrator, score) for calibrator, score in pairs])
    if len(fold.classes) == 2:
        proba = heads.with_complement(builder, each)
    else:
        positions = np.searchsorted(np.unique(fold.classes), fold.estimator.classes_)[: len(each)]
        proba = heads.normalise(builder, heads.place(builder, each, positions, len(fold.classes)))
    return heads.values(builder.apply("replace_between", proba, 1.0, 1.0 + 1e-5, 1.0))


def _prefers_probabilities(fold: Any) -> bool:
    return release_of(fold) >= PREFERS_PROBABILITIES


def _within_eps(builder: Builder, proba: Slots, precision: Precision) -> Slots:
    """The probabilities, no nearer to 0 or 1 than the eps of their own type."""
    is_wide = heads.is_float64(builder, proba[:1], precision)
    eps = builder.apply("select", is_wide, *(float(np.finfo(each).eps) for each in (np.float64, np.float32)))
    return builder.apply(
        "at_most", builder.apply("at_least", proba, eps), builder.apply("subtract", 1.0, eps)
    )


def _logit(builder: Builder, proba: Slots, precision: Precision) -> Slots:
    apply = partial(builder.apply, precision=precision)
    return apply("subtract", apply("log", proba), apply("log1p", apply("multiply", proba, -1.0)))


def _sigmoid(precision: Precision, builder: Builder, calibrator: Any, score: Slots) -> Slots:
    # From NumPy 2 on, its own float64 scalars widen float32 scores.
    precision = precision_beside(calibrator.a_, precision)
    apply = partial(builder.apply, precision=precision, round_constants=True)
    line = apply("add", apply("multiply", score, calibrator.a_), calibrator.b_)
    return sigmoid(builder, builder.apply("multiply", line, -1.0), precision)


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

    def of_segment(each: Floats) -> Slots:
        return builder.interpolate(score, stairs, np.repeat(each, 2)[:-1])

    past_start, level = apply("subtract", score, of_segment(knots[:-1])), of_segment(values[:-1])
    if SCIPY_RELEASE < (1, 18):
        return apply(
            "add", apply("multiply", of_segment(np.diff(values) / np.diff(knots)), past_start), level
        )
    width, before_end = of_segment(np.diff(knots)), apply("subtract", of_segment(knots[1:]), score)
    from_end = apply("multiply", apply("divide", past_start, width), of_segment(values[1:]))
    return apply("add", from_end, apply("multiply", apply("divide", before_end, width), level))


def _temperature(builder: Builder, fold: Any, slots: Slots, precision: Precision, is_proba: bool) -> Output:
    apply, beta = partial(builder.apply, precision=precision, round_constants=True), fold.calibrators[0].beta_
    if is_proba:
        proba = heads.with_complement(builder, slots, precision) if len(slots) == 1 else slots
        logits = apply("log", proba if _prefers_probabilities(fold) else apply("add", proba, LOG_OFFSET))
    else:
        logits = np.concatenate([apply("multiply", slots, -1.0), slots]) if len(slots) == 1 else slots
    # A float64 `beta` widens float32 scores.
    precision = precision if beta.dtype == np.float32 else None
    scaled = builder.apply("multiply", logits, beta, precision=precision)
    return heads.values(softmax(builder, scaled, precision), precision)
