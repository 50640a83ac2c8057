"""The last steps that several estimators share, from their scores to their answers."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.head import Head
from flatwood.ir import Builder, Output, Precision, Slots
from flatwood.ir.links import sigmoid


def values(slots: Slots, precision: Precision = None) -> Output:
    """Return an output that is flat if it has one column."""
    return Output(slots, len(slots) == 1, precision=precision)


def labels(positions: Slots) -> Output:
    """Return the output of one label for each row, from its position among the classes."""
    return Output(positions, True, "int64", labels=True)


def constants(builder: Builder, numbers: ArrayLike) -> Slots:
    """Return slots that hold the same numbers for every row."""
    return builder.apply("copy", np.asarray(numbers, np.float64))


def require_classes(estimator: Any) -> None:
    """Refuse a classifier that has nothing to choose between."""
    if len(estimator.classes_) < 2:
        raise UnsupportedModelError(f"{type(estimator).__name__} has seen only one class; refit it on more")


def is_float64(builder: Builder, slot: Slots, precision: Precision) -> Slots:
    """Return 0 in a call for which `precision` means float32, else not. `slot` only sets the stage."""
    # The constant rounds to 0 in float32.
    return builder.apply("replace_between", slot, -np.inf, np.inf, 1e-300, precision=precision)


def regressor(estimator: Any, output: Output) -> Head:
    """Finish a regressor whose prediction is its raw score."""
    return Head({"raw_scores": output, "predict": output}, estimator.predict)


def by_probability(builder: Builder, estimator: Any, proba: Slots, precision: Precision = None) -> Head:
    """Finish a classifier that picks the first of its greatest probabilities."""
    output = Output(proba, False, precision=precision)
    label = labels(builder.reduce("argmax", proba))
    outputs = {"raw_scores": output, "predict": label, "predict_proba": output}
    return Head(outputs, estimator.predict_proba, estimator.classes_)


def by_score(
    builder: Builder,
    estimator: Any,
    scores: Slots,
    proba: Slots | None,
    precision: Precision = None,
    positive: str = "greater",
) -> Head:
    """Finish a classifier that picks its greatest score, or compares its only one with 0."""
    require_classes(estimator)
    label = builder.apply(positive, scores, 0.0) if len(scores) == 1 else builder.reduce("argmax", scores)
    outputs = dict.fromkeys(["raw_scores", "decision_function"], values(scores, precision))
    outputs["predict"] = labels(label)
    if proba is not None:
        outputs["predict_proba"] = values(proba, precision)
    return Head(outputs, estimator.decision_function, np.asarray(estimator.classes_))


def with_complement(builder: Builder, positive: Slots, precision: Precision = None) -> Slots:
    """Put the other class's probability before that of the positive one."""
    return np.concatenate([builder.apply("subtract", 1.0, positive, precision=precision), positive])


def logistic(builder: Builder, score: Slots, precision: Precision = None) -> Slots:
    """Turn one score into the probabilities of two classes."""
    return with_complement(builder, sigmoid(builder, score, precision), precision)


def inverse_link(builder: Builder, link: Any, scores: Slots, precision: Precision = None) -> Slots:
    """Undo the link of a regression loss."""
    name = type(link).__name__
    if name == "LogitLink":
        return sigmoid(builder, scores, precision)
    if name not in ("IdentityLink", "LogLink"):
        raise UnsupportedModelError(f"the link {name} is not supported; use one of the built-in losses")
    return builder.apply("exp", scores, precision=precision) if name == "LogLink" else scores


def normalise(builder: Builder, terms: Slots, precision: Precision = None) -> Slots:
    """Divide by the sum, or share equally where it is 0."""
    total = pairwise_sum(builder, terms, partial(builder.reduce, "sum"))
    shares = builder.apply("divide", terms, total)
    return builder.apply("select", total, shares, 1 / len(terms), precision=precision)


def add_up(builder: Builder, members: Sequence[Slots], precision: Precision = None) -> Slots:
    """Sum equally wide vectors, from first to last."""
    if precision is None:
        return builder.reduce("sum", np.stack(members, axis=1))
    total = members[0]
    for member in members[1:]:
        total = builder.apply("add", total, member, precision=precision)
    return total


def place(builder: Builder, slots: Slots, positions: Any, width: int) -> Slots:
    """Return a vector with these scores at these positions, and 0 at the others."""
    vector = np.empty(width, np.int64)
    if len(slots) < width:
        vector[:] = builder.apply("greater", slots[:1], np.inf)
    vector[positions] = slots
    return vector


def pairwise_sum(
    builder: Builder, terms: Slots, sum_rows: Callable[[Slots], Slots], precision: Precision = None
) -> Slots:
    """Sum in NumPy's order along a row: eight running sums, in halves above 128 terms.

    sum_rows: adds each row of (k, n) slots from left to right.
    """
    count = len(terms)
    if count > 128:
        halves = (
            pairwise_sum(builder, part, sum_rows, precision) for part in np.split(terms, [count // 16 * 8])
        )
        return builder.apply("add", *halves, precision=precision)
    if count >= 8:
        whole = count // 8 * 8
        sums = sum_rows(terms[:whole].reshape(-1, 8).T)
        while len(sums) > 1:
            sums = builder.apply("add", sums[::2], sums[1::2], precision=precision)
        terms = np.concatenate([sums, terms[whole:]])
    return sum_rows(terms[None])
