"""The link of each XGBoost objective, and its inverse for the base score. All of it is float32."""

import ctypes
from functools import partial

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.xgboost.document import Document
from flatwood.ir import ALWAYS_FLOAT32, Builder, Slots
from flatwood.ir.arrays import Floats, ensure

_PLAIN = (
    *("reg:squarederror", "reg:linear", "reg:squaredlogerror", "reg:absoluteerror", "reg:pseudohubererror"),
    *("reg:quantileerror", "reg:expectileerror", "rank:pairwise", "rank:ndcg", "rank:map", "binary:logitraw"),
)
_LOGISTIC = ("binary:logistic", "reg:logistic")
_EXPONENTIAL = ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft")


def base_margin(document: Document) -> Floats:
    """(outputs,) float32: where the sums start."""
    score, one = document.base_score, np.float32(1)
    if document.objective in _LOGISTIC:
        ensure(((score >= 0) & (score <= 1)).all(), "its base score is not a probability")
        margin = np.float32(1e-6)
        return -_logf(one / score.clip(margin, one - margin) - one)
    return _logf(score) if document.objective in _EXPONENTIAL else score.copy()


def add_link(builder: Builder, document: Document, margins: Slots) -> Slots:
    """What `Booster.predict` returns."""
    name, apply = document.objective, partial(builder.apply, precision=ALWAYS_FLOAT32, round_constants=True)
    if len(margins) > 1 and name == "reg:expectileerror":
        raise UnsupportedModelError(
            "reg:expectileerror with several alphas is not supported; fit one for each"
        )
    if sorts_quantiles(document):
        return builder.sort(margins)
    if name in _PLAIN:
        return margins
    if name in _LOGISTIC:
        odds_against = builder.apply("expf", apply("at_most", builder.apply("multiply", margins, -1.0), 88.7))
        return apply("divide", 1.0, apply("add", odds_against, 1.0))
    if name in _EXPONENTIAL:
        return builder.apply("expf", margins)
    if name == "multi:softprob":
        return add_softmax(builder, margins)
    if name == "multi:softmax":
        return builder.reduce("argmax", margins)
    if name == "binary:hinge":
        return builder.apply("greater", margins, 0.0)
    raise UnsupportedModelError(
        f"the XGBoost objective {name[:60]!r} is not supported; refit with one that XGBoost 3.2 has"
    )


def add_softmax(builder: Builder, margins: Slots) -> Slots:
    """The terms are added in float64, and their sum is rounded once."""
    terms = builder.apply("expf", builder.apply("subtract", margins, builder.reduce("max", margins)))
    total = builder.apply("copy", builder.reduce("sum", terms), precision=ALWAYS_FLOAT32)
    return builder.apply("divide", terms, total, precision=ALWAYS_FLOAT32)


def sorts_quantiles(document: Document) -> bool:
    if document.objective != "reg:quantileerror" or document.n_outputs == 1:
        return False
    if document.version[:2] == (3, 3):
        raise UnsupportedModelError(
            "XGBoost 3.4 sorts several quantiles and 3.2 does not, but this model is from 3.3; "
            "save it again with the version whose answers you want"
        )
    return document.version >= (3, 4)


def _logf(values: Floats) -> Floats:
    """The C library's logf, which XGBoost calls. NumPy's differs from it in the last place."""
    logf = ctypes.CFUNCTYPE(ctypes.c_float, ctypes.c_float)(("logf", ctypes.CDLL(None)))
    return np.array([logf(value) for value in values.tolist()], np.float32)
