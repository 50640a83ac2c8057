"""Reads pandas DataFrames."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from flatwood_runtime.arrays import ArrayReader
from flatwood_runtime.from_arrow import fill_arrow
from flatwood_runtime.native import Array, Rows
from flatwood_runtime.tables import OBJECT, TableReader


def read_pandas(arrays: ArrayReader, frame: Any) -> Rows:
    """A DataFrame. One block of floats is read as an array, with no copy."""
    tables, header = arrays.tables, frame.columns
    places = tables.match(header, getattr(header, "_id", None))
    try:
        # The public ways to a column build a Series, which takes longer than scoring a row.
        manager = frame._mgr
        blocks = [block.values for block in manager.blocks]
        if len(blocks) == 1 and not arrays.encoders and _is_floats(blocks[0]):
            floats = manager.as_array()
            return arrays.read(floats[:, : len(places)] if type(places) is range else floats[:, places])
        owners, offsets = manager.blknos.tolist(), manager.blklocs.tolist()
        sources = [_source(tables, i, blocks[owners[at]], offsets[at]) for i, at in enumerate(places)]
    except AttributeError:
        sources = [frame.iloc[:, place] for place in places]
        sources = [s.to_numpy() if isinstance(s.dtype, np.dtype) else s.array for s in sources]
    groups = tables.groups.of_table(sources, _type_of)
    return tables.assemble(sources, len(frame.index), _fill, np.nan, groups)


def _type_of(source: Any) -> np.dtype[Any]:
    """scikit-learn makes float64 or objects of the nullable types, which comes to the same."""
    is_typed = type(source) is np.ndarray or isinstance(source, pd.Categorical)
    return np.asarray(source).dtype if is_typed else OBJECT


def _is_floats(block: Any) -> bool:
    return type(block) is np.ndarray and block.dtype.kind == "f"


@cache
def _storage(kind: type) -> str:
    if issubclass(kind, pd.arrays.ArrowExtensionArray):
        return "arrow"
    if issubclass(kind, pd.Categorical):
        return "levels"
    if issubclass(kind, pd.arrays.DatetimeArray):
        return "dates"
    return "objects" if issubclass(kind, pd.arrays.StringArray) else "other"


def _source(tables: TableReader, column: int, block: Any, offset: int) -> Any:
    """One column of a block, in the plainest form that holds its values."""
    kind: Any = type(block)
    if kind is np.ndarray:
        return block[offset]
    storage = _storage(kind)
    encoder = tables.encoders.get(column)
    if storage == "objects":
        return block._ndarray
    if storage == "dates" and isinstance(block.dtype, np.dtype):
        return block._ndarray[offset]
    # As a plain Arrow array, its nulls will count as NaN.
    if storage == "arrow" and not (encoder is not None and encoder.knows_none):
        return block.__arrow_array__()
    if storage == "levels" and encoder is not None:
        return tables.levels(column, block.categories, block._ndarray, np.nan)
    return block[offset] if block.ndim == 2 else block


def _fill(tables: TableReader, column: int, values: Any, out: Array) -> None:
    if not isinstance(values, pd.api.extensions.ExtensionArray):
        fill_arrow(tables, column, values, out, np.nan)
    elif isinstance(values, pd.arrays.ArrowExtensionArray) and column in tables.encoders:
        fill_arrow(tables, column, values.__arrow_array__(), out, values.dtype.na_value)
    elif isinstance(values, pd.arrays.DatetimeArray) and column in tables.schema.dates:
        wall, utc = values.tz_localize(None).to_numpy(), values.tz_convert(None).to_numpy()
        tables.fill_dates(column, wall, utc, out, values.__getitem__)
    elif isinstance(values, pd.Categorical):
        tables.fill_levels(column, tables.levels(column, values.categories, values.codes, np.nan), out)
    elif isinstance(values, pd.arrays.IntegerArray | pd.arrays.FloatingArray | pd.arrays.BooleanArray):
        dtype = values.dtype.numpy_dtype
        tables.fill(column, values.to_numpy(dtype, na_value=dtype.type(0)), out, values.isna(), pd.NA)
    else:
        tables.fill(column, np.asarray(values), out)
