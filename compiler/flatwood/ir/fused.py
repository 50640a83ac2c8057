"""Fused multiply-adds. On Arm, compilers turn a library's `sum + a * b` into one operation that rounds once.

No compiled file fuses. The check computes both results, since each is the source's own on some machine.
"""

import numpy as np
from numpy.typing import ArrayLike

from flatwood.ir.arrays import Floats

# Cuts a float64 into two halves, whose products are exact.
_SPLITTER = 2.0**27 + 1


def product(a: ArrayLike, b: ArrayLike) -> tuple[Floats, Floats]:
    """a * b in their own type, and what the exact product has beyond that."""
    with np.errstate(all="ignore"):
        rounded = np.multiply(a, b)
        # With the exponents set aside, nothing overflows.
        (x, x_power), (y, y_power) = (np.frexp(np.asarray(factor, np.float64)) for factor in (a, b))
        (x_high, x_low), (y_high, y_low), wide = _halves(x), _halves(y), x * y
        error = ((x_high * y_high - wide) + x_high * y_low + x_low * y_high) + x_low * y_low
        excess = np.ldexp(error, x_power + y_power) + (np.ldexp(wide, x_power + y_power) - rounded)
    return rounded, np.where(np.isfinite(excess), excess, 0)


def add(sums: Floats, rounded: Floats, excess: Floats) -> Floats:
    """sums + rounded + excess, rounded once, to the type of `sums`."""
    with np.errstate(all="ignore"):
        head, tail = _exact_sum(sums.astype(np.float64), rounded)
        rest = _sum_to_odd(tail, excess)
        total = head + rest if sums.dtype == np.float64 else _sum_to_odd(head, rest)
        return np.where(np.isfinite(head) & (rest != 0), total, head).astype(sums.dtype)


def multiply_add(a: ArrayLike, b: ArrayLike, sums: Floats, fusing: bool) -> Floats:
    """sums + a * b, rounded once if `fusing`, and twice if not."""
    return add(sums, *product(a, b)) if fusing else sums + np.multiply(a, b)


def _halves(x: Floats) -> tuple[Floats, Floats]:
    high = x * _SPLITTER - (x * _SPLITTER - x)
    return high, x - high


def _exact_sum(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """The rounded sum, and its error."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


def _sum_to_odd(a: Floats, b: Floats) -> Floats:
    """The sum, rounded to the neighbour with an odd last bit, so that rounding again meets no false tie."""
    total, error = _exact_sum(a, b)
    stays = (error == 0) | (total.view(np.int64) & 1 == 1)
    return np.where(stays, total, np.nextafter(total, np.copysign(np.inf, error)))
