"""`join` and `merge` of a table's stand-in, which look its rows up in a fitted table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from flatwood.frontends.tracing import values as ops
from flatwood.frontends.tracing.standin import FUNCTIONS, StandIn
from flatwood.frontends.tracing.trace import MIXES_ROWS, stop, unsupported


def join(frame: Any, other: Any, on: Any = None, how: str = "left") -> Any:
    """As in pandas."""
    if on is None:
        return FUNCTIONS["pandas.concat"]([frame, *(other if isinstance(other, list) else [other])], axis=1)
    return _looked_up(frame, pd.DataFrame(other), on, how, ("", ""))


def merge(frame: Any, right: Any, how: str = "inner", on: Any = None, **options: Any) -> Any:
    """As in pandas, for a left join with a fitted table that has one row for each key."""
    if isinstance(right, StandIn) and options == {"left_index": True, "right_index": True}:
        return join(frame, right)
    if isinstance(right, StandIn):
        stop(f"merging the batch with itself {MIXES_ROWS}")
    right, suffixes = pd.DataFrame(right), options.pop("suffixes", ("_x", "_y"))
    left_on, right_on = options.pop("left_on", on), options.pop("right_on", on)
    if options.pop("right_index", False):
        return _looked_up(frame, right, left_on, how, suffixes)
    if set(options) - {"validate", "sort"} or options.get("sort"):
        unsupported(f"merge with {min(options)}=")
    if left_on is None:
        left_on = right_on = [name for name in right.columns if name in frame._names]
    if right_on not in right.index.names if np.ndim(right_on) == 0 else right_on != right.index.names:
        right = right.set_index(right_on, drop=left_on == right_on)
    return _looked_up(frame, right, left_on, how, suffixes).reset_index(drop=True)


def _looked_up(frame: Any, table: Any, on: Any, how: str, suffixes: Sequence[str]) -> Any:
    if how != "left" or not table.index.is_unique:
        stop(f"a join that can drop or repeat rows {MIXES_ROWS}; use how='left' and unique keys")
    keys = frame[list(on) if pd.api.types.is_list_like(on) else [on]]._values
    key, labels = ops.combined_key(keys, [each if len(keys) > 1 else (each,) for each in table.index])
    result = frame.rename(columns=lambda name: f"{name}{suffixes[0]}" if name in table else name)
    for name, column in table.items():
        found = ops.look_up(key, dict(zip(labels, column, strict=True)))
        result[f"{name}{suffixes[1]}" if name in frame._names else name] = frame._series(0)._like([found])
    return result
