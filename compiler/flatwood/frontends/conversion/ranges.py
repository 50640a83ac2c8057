"""Tracks which values each slot can hold, so that no value is validated twice."""

import math
from typing import Any

import numpy as np

from flatwood.ir import Builder, Slots
from flatwood.ir.arrays import Ints
from flatwood.ir.steps import Layout

# The greatest magnitude in a slot, and for which layouts of the input it can hold NaN.
RANGE = np.dtype([("largest", np.float64), ("dense", np.bool_), ("sparse", np.bool_)])
ANY_VALUE = np.array((math.inf, True, True), RANGE)


class ValueRanges:
    """What is known of the values in a builder's slots."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._ranges = np.zeros(0, RANGE)

    def of(self, slots: Slots) -> Any:
        """Return a RANGE for each slot."""
        if (lacking := slots.max(initial=-1) + 1 - len(self._ranges)) > 0:
            self._ranges = np.append(self._ranges, np.full(lacking, ANY_VALUE))
        return self._ranges[slots]

    def bound(self, slots: Slots, largest: Any, has_nan: Any = True, only: Layout | None = None) -> None:
        """Note what slots cannot hold, so that no later step checks them for it."""
        known = self.of(slots)
        known["largest"] = np.fmin(known["largest"], largest)
        for layout in [only] if only else ["dense", "sparse"]:
            known[layout] &= has_nan
        self._ranges[slots] = known

    def require(
        self, slots: Slots, origins: Ints, limit: float, allow_nan: bool, only: Layout | None
    ) -> None:
        """Refuse the values that no earlier step has ruled out. `only` limits the rule about NaN."""
        slots, first = np.unique(slots, return_index=True)
        inputs, known, require = origins[first], self.of(slots), self._builder.require
        too_large = known["largest"] > limit
        has_nan = (known[only] if only else known["dense"] | known["sparse"]) & (not allow_nan)
        general = too_large if only else too_large | has_nan
        require(slots[general], inputs[general], allow_nan=allow_nan or bool(only), limit=limit)
        if only:
            require(slots[has_nan], inputs[has_nan], allow_nan=False, limit=math.inf, only=only)
        self.bound(slots, limit, allow_nan, only)
