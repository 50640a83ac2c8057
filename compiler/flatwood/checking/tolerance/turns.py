"""Where operations change course, so that the ends of an interval do not give the ends of its image."""

from typing import Any

import numpy as np

from flatwood.ir.arrays import Floats

_TURN_AT_ZERO = ("absolute", "cosh", "hypot", "power", "divide", "floor_divide", "arctan2")
_QUARTER_TURN = np.pi / 2


def turning_points(operation: str, low: Floats, high: Floats) -> list[Floats]:
    """The values in one operand's interval, besides its ends, at which the result may be extreme."""
    points: list[Any] = []
    if operation in _TURN_AT_ZERO:
        points = [0.0, np.nextafter(0, -1)]
    elif operation in ("sin", "cos", "tan"):
        turns = [(np.floor(low / _QUARTER_TURN) + count) * _QUARTER_TURN for count in range(1, 5)]
        points = [*turns, *(np.nextafter(turn, end) for turn in turns for end in (low, high))]
    return [np.clip(point, low, high) for point in points]


def wrapped_remainders(corners: list[tuple[Floats, ...]]) -> list[Floats]:
    """0 and the divisor where a remainder wraps around between these pairs of operands."""
    quotients = np.array([np.floor_divide(*np.broadcast_arrays(*pair)) for pair in corners])
    wraps = quotients.min(axis=0) < quotients.max(axis=0)
    return [np.where(wraps, end, np.remainder(x, by)) for x, by in corners for end in (0.0, by)]
