"""Notes what traced code computes in the input's own type, for `flatwood_runtime.integers` to check."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from flatwood.frontends.columns import Columns
from flatwood.ir.steps import INEXACT_OPERATIONS

# The ufuncs whose results depend on an integer's width, or that hand its type on.
_NAMES = "add subtract multiply negative absolute square power floor_divide remainder maximum minimum sqrt"


def note_step(name: str, operands: Sequence[Any], result: Any) -> None:
    """Note a ufunc, if all its operands may be the user's integers, results of those, or Python numbers."""
    if isinstance(result, Columns) and (name in _NAMES.split() or name in INEXACT_OPERATIONS):
        written = [*map(_operand, operands)]
        if None not in written:
            result.schema.integer_slots[int(result.slots[0])] = {"step": len(result.schema.integer_steps)}
            result.schema.integer_steps.append((name, *written))


def note_same(column: Any, result: Any) -> None:
    """Note that a result is the column itself, if that holds integers, as when gaps are filled."""
    if isinstance(column, Columns) and (written := _operand(column)):
        result.schema.integer_slots[int(result.slots[0])] = written


def _operand(value: Any) -> Any:
    if not isinstance(value, Columns):
        return value if type(value) in (int, float) and math.isfinite(value) else None
    slot, kind = int(value.slots[0]), value.common_type
    if not kind.inputs or kind.floats is None or np.dtype(kind.fixed).kind not in "biu":
        return None
    return {"column": slot} if slot == value.origins[0] else value.schema.integer_slots.get(slot)
