"""Links that several libraries share, written as head steps."""

from flatwood.ir.arrays import Slots
from flatwood.ir.builder import Builder


def sigmoid(builder: Builder, scores: Slots) -> Slots:
    """1 / (1 + exp(-x))"""
    odds_against = builder.apply("exp", builder.apply("multiply", scores, -1.0))
    return builder.apply("divide", 1.0, builder.apply("add", odds_against, 1.0))


def softmax(builder: Builder, scores: Slots) -> Slots:
    """Subtracts the maximum, sums in class order and divides."""
    terms = builder.apply("exp", builder.apply("subtract", scores, builder.reduce("max", scores)))
    return builder.apply("divide", terms, builder.reduce("sum", terms))
