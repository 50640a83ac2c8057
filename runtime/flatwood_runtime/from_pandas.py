"""Reads pandas DataFrames."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from flatwood_runtime.from_arrow import fill_arrow
from flatwood_runtime.inputs import Inputs
from flatwood_runtime.native import Array, Rows
from flatwood_runtime.tables import TableReader


def read_pandas(inputs: Inputs, frame: Any) -> Rows:
    tables = inputs.tables
    places = tables.match(frame.columns)
    # The public ways to get a column build a Series, which takes longer than scoring a row.
    blocks = getattr(getattr(frame, "_mgr", None), "blocks", None)
    if blocks is None:
        columns = [_unwrap(frame.iloc[:, place]) for place in places]
    elif len(blocks) == 1 and not inputs.encoders and _is_floats(blocks[0].values):
        floats = frame._mgr.as_array()
        return inputs.convert(floats[:, : len(places)] if isinstance(places, range) else floats[:, places])
    else:
        columns = list(map(frame._mgr.iget_values, places))
    return tables.assemble(columns, len(columns[0]), _fill, tables.float32_groups(columns))


def _is_floats(values: Any) -> bool:
    return type(values) is np.ndarray and values.dtype.kind == "f"


def _unwrap(series: Any) -> Any:
    return series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array


def _fill(tables: TableReader, column: int, values: Any, out: Array) -> None:
    if type(values) is np.ndarray:
        tables.fill(column, values, out)
    elif isinstance(values, pd.arrays.ArrowExtensionArray):
        fill_arrow(tables, column, values.__arrow_array__(), out, np.nan)
    elif isinstance(values, pd.Categorical):
        tables.fill_levels(column, values.categories.tolist(), values.codes, np.nan, out)
    elif isinstance(values, pd.arrays.IntegerArray | pd.arrays.FloatingArray | pd.arrays.BooleanArray):
        dtype = values.dtype.numpy_dtype
        tables.fill(column, values.to_numpy(dtype, na_value=dtype.type(0)), out, values.isna())
    else:
        tables.fill(column, np.asarray(values), out)
