"""What NumPy makes of an array of float32 and one number, which changed in NumPy 2."""

from typing import Any

import numpy as np

from flatwood.ir import Precision


def is_weak(scalar: Any) -> bool:
    """Return whether the number is rounded to float32, and does not widen the array."""
    return bool((np.ones(1, np.float32) * scalar).dtype == np.float32)


def precision_beside(scalar: Any, precision: Precision) -> Precision:
    """Return the precision of arithmetic between the number and an array of that precision."""
    return precision if is_weak(scalar) else None
