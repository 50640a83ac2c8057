"""Links that several libraries share, written as head steps."""

from functools import partial

from flatwood.ir.arrays import Slots
from flatwood.ir.builder import Builder
from flatwood.ir.precision import Precision


def sigmoid(builder: Builder, scores: Slots, precision: Precision = None) -> Slots:
    """The logistic function, as 1 / (1 + exp(-x))."""
    apply = partial(builder.apply, precision=precision)
    odds_against = apply("exp", apply("multiply", scores, -1.0))
    return apply("divide", 1.0, apply("add", odds_against, 1.0))


def softmax(builder: Builder, scores: Slots, precision: Precision = None) -> Slots:
    """Subtracts the maximum, sums in class order and divides."""
    apply = partial(builder.apply, precision=precision)
    terms = apply("exp", apply("subtract", scores, builder.reduce("max", scores)))
    total = builder.reduce("sum", terms)
    if builder.has_trees:
        return apply("divide", terms, total)
    # Other scores differ from the source's in their last bits anyway, so one division serves the row.
    return apply("multiply", terms, builder.apply("divide", 1.0, total))
