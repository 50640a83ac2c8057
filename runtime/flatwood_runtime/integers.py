"""Refuses integers on which a user's own code would not compute as the compiled model does.

The source computes in each column's own type: integers wrap around, and the logarithm of int16 is a float32.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from flatwood_runtime.errors import InputError
from flatwood_runtime.native import FLOAT64, Array
from flatwood_runtime.schema import Schema

_INT64 = np.dtype(np.int64)
# Up to here, looking at each number is quicker than asking NumPy for the ends.
_FEW_NUMBERS = 40
# A bound on a ufunc's result from those on its operands. Any other gives no larger integer than it takes.
_GROWTH: dict[str, Callable[[list[float]], float]] = {
    "add": sum,
    "subtract": sum,
    "multiply": math.prod,
    "square": lambda sizes: sizes[0] ** 2,
    "power": lambda sizes: 2 ** min(math.log2(max(sizes[0], 1)) * sizes[1], 64),
}


class IntegerCheck:
    """Runs a schema's `integer_steps` in the input's own types and in float64, if those could differ.

    columns: those that the steps read.
    limit: int64 values up to this size need no check.
    """

    def __init__(self, schema: Schema) -> None:
        self._schema, self._steps = schema, schema.casts.integer_steps
        operands = (each for _, *own in self._steps for each in own if isinstance(each, dict))
        self.columns = sorted({each["column"] for each in operands if "column" in each})
        self.limit = next((2**bits for bits in range(52, 0, -1) if self._largest(2.0**bits) <= 2**53), 0)

    def of_array(self, X: Array) -> None:
        """Check an array of integers or booleans."""
        if self._is_doubtful(X):
            self._compare({column: X[:, column] for column in self.columns})

    def of_table(self, columns: Sequence[Any], type_of: Callable[[Any], Any]) -> None:
        """Check a table's columns. `type_of` gives the NumPy type of one."""
        whole = {}
        for at in self.columns:
            if (dtype := type_of(columns[at])).kind in "iub":
                values = np.asarray(columns[at])
                # A table made of Python's integers would hold them as int64, if they fit.
                with suppress(OverflowError):
                    whole[at] = values.astype(dtype) if values.dtype.hasobject else values
        if any(map(self._is_doubtful, whole.values())):
            self._compare(whole)

    def _is_doubtful(self, values: Array) -> bool:
        """Whether they are narrow, or so large that some step could leave the integers of float64."""
        if values.dtype != _INT64:
            return bool(values.dtype.kind in "iub")
        ends = values.ravel().tolist() if values.size < _FEW_NUMBERS else [values.min(), values.max()]
        return bool(ends) and not -self.limit <= min(ends) <= max(ends) <= self.limit

    def _largest(self, limit: float) -> float:
        """A bound on the results of all steps, for columns within the limit."""
        sizes: list[float] = []
        for name, *operands in self._steps:
            own = [
                abs(each) if not isinstance(each, dict) else sizes[each["step"]] if "step" in each else limit
                for each in operands
            ]
            sizes.append(min(_GROWTH.get(name, max)(own), 2.0**64))
        return max(sizes)

    def _compare(self, columns: dict[int, Array]) -> None:
        # By step or column: its values in their own type, the same in float64, and a column behind them.
        known: dict[Any, tuple[Any, Any, int]] = {
            ("column", at): (values, values.astype(FLOAT64), at) for at, values in columns.items()
        }
        for number, (name, *operands) in enumerate(self._steps):
            found = [
                known.get(*each.items()) if isinstance(each, dict) else (each, each, -1) for each in operands
            ]
            if None in found or not isinstance(ufunc := getattr(np, name), np.ufunc):
                continue
            narrow, wide, origins = zip(*filter(None, found), strict=True)
            column = max(origins)
            try:
                with np.errstate(all="ignore"):
                    own, right = ufunc(*narrow), ufunc(*wide)
            except (OverflowError, ValueError):  # the source fails too
                continue
            except TypeError:  # or it takes a difference of booleans for XOR, and a minus for NOT
                problem = f"the model's own code cannot np.{name} booleans; convert them to {_INT64}"
                raise InputError(problem, 0, column, self._schema.name_of(column)) from None
            # Past 2**53, float64 only rounds what int64 holds.
            is_same = np.isclose(own, right, 1e-12, 0) if own.dtype == _INT64 else own == right
            differs = ~is_same & np.isfinite(right) & (own.dtype != FLOAT64)
            wider = FLOAT64 if own.dtype == _INT64 else _INT64
            for row in np.flatnonzero(differs)[:1]:
                raise InputError(
                    f"the model's own code would get {own[row]} from np.{name} in {own.dtype}, and not "
                    f"{right[row]:.17g}; convert the columns of integers and booleans to {wider}",
                    int(row),
                    column,
                    self._schema.name_of(column),
                )
            known["step", number] = own, right, column
