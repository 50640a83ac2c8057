"""Reads Polars DataFrames, without PyArrow."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from flatwood_runtime.inputs import Inputs
from flatwood_runtime.native import Array, Rows
from flatwood_runtime.tables import TableReader

# Below this, making a Python string for every row is quicker than finding the distinct ones.
_MANY_ROWS = 2000


def read_polars(inputs: Inputs, frame: Any) -> Rows:
    tables, series = inputs.tables, frame.get_columns()
    sources = [series[place] for place in tables.match(frame.columns)]
    # Python objects have no Arrow form.
    sources = [s.to_numpy() if type(s.dtype) is pl.Object else s for s in sources]
    return tables.assemble(sources, frame.height, _fill)


def _fill(tables: TableReader, column: int, series: Any, out: Array) -> None:
    dtype = series.dtype
    if dtype.is_float() or dtype.is_integer() or dtype == pl.Boolean:
        if series.null_count():
            tables.fill(
                column, series.fill_null(strategy="zero").to_numpy(), out, series.is_null().to_numpy()
            )
        else:
            tables.fill(column, series.to_numpy(), out)
    elif len(series) >= _MANY_ROWS and dtype in (pl.String, pl.Categorical, pl.Enum):
        texts = series.cast(pl.String)
        levels = texts.unique().drop_nulls().to_list()
        codes = texts.cast(pl.Enum(levels)).to_physical().cast(pl.Int64).fill_null(-1)
        tables.fill_levels(column, tables.levels(column, levels, codes.to_numpy(), None), out)
    else:
        tables.fill(column, np.fromiter(series.to_list(), object, len(series)), out)
