"""Refuses narrow integers on which a user's own code would not compute as the compiled model does.

The source computes in each column's own type: int8 wraps around, and the logarithm of int16 is a float32.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from flatwood_runtime.errors import InputError
from flatwood_runtime.native import FLOAT64, Array
from flatwood_runtime.schema import Schema

_INT64 = np.dtype(np.int64)


class IntegerCheck:
    """Runs a schema's `integer_steps` in the input's own types and in float64, if it has narrow integers."""

    def __init__(self, schema: Schema) -> None:
        self._schema, self._steps = schema, schema.casts.integer_steps
        operands = (each for _, *own in self._steps for each in own if isinstance(each, dict))
        self._columns = sorted({each["column"] for each in operands if "column" in each})

    def of_array(self, X: Array) -> None:
        """Check an array of integers or booleans."""
        if X.dtype != _INT64:
            self._compare({column: X[:, column] for column in self._columns})

    def of_table(self, columns: Sequence[Any], type_of: Callable[[Any], Any]) -> None:
        """Check a table's columns. `type_of` gives the NumPy type of one."""
        types = {column: type_of(columns[column]) for column in self._columns}
        if any(dtype.kind in "iub" and dtype != _INT64 for dtype in types.values()):
            numeric = (column for column, dtype in types.items() if dtype.kind in "iub")
            self._compare({column: np.asarray(columns[column]) for column in numeric})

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
            try:
                with np.errstate(all="ignore"):
                    own, right = ufunc(*narrow), ufunc(*wide)
            except (TypeError, OverflowError, ValueError):  # the source fails too
                continue
            column = max(origins)
            differs = (own != right) & np.isfinite(right) & (own.dtype not in (_INT64, FLOAT64))
            for row in np.flatnonzero(differs)[:1]:
                raise InputError(
                    f"the model's own code would get {own[row]} from np.{name} in {own.dtype}, and not "
                    f"{right[row]:.17g}; convert the columns of integers and booleans to int64",
                    int(row),
                    column,
                    self._schema.name_of(column),
                )
            known["step", number] = own, right, column
