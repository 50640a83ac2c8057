"""Reads Polars DataFrames, without PyArrow."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from flatwood_runtime.native import Array, Rows
from flatwood_runtime.tables import OBJECT, TableReader

# Below this, making a Python string for every row is quicker than finding the distinct ones.
_MANY_ROWS = 2000


def read_polars(tables: TableReader, frame: Any) -> Rows:
    """A DataFrame, whose series the binding reads through Arrow's C interface."""
    series = frame.get_columns()
    sources = [series[place] for place in tables.match(frame.columns)]
    groups = tables.groups.of_table(sources, _type_of, "polars")
    for column, source in enumerate(sources):
        kind = type(source.dtype)
        if kind is pl.Object:  # which has no Arrow form
            sources[column] = source.to_numpy()
        elif (kind is pl.Categorical or kind is pl.Enum) and column in tables.encoders:
            sources[column] = source.cast(pl.String)
    return tables.assemble(sources, frame.height, _fill, None, groups)


def _type_of(series: Any) -> np.dtype[Any]:
    return _array_type(series.dtype, series.has_nulls())


@lru_cache
def _array_type(dtype: Any, has_nulls: bool) -> np.dtype[Any]:
    if not (dtype.is_float() or dtype.is_integer() or dtype == pl.Boolean):
        return OBJECT
    return np.result_type(pl.Series([None] * has_nulls, dtype=dtype).to_numpy().dtype)


def _fill(tables: TableReader, column: int, series: Any, out: Array) -> None:
    dtype = series.dtype
    if dtype.is_float() or dtype.is_integer() or dtype == pl.Boolean:
        if series.null_count():
            tables.fill(
                column, series.fill_null(strategy="zero").to_numpy(), out, series.is_null().to_numpy()
            )
        else:
            tables.fill(column, series.to_numpy(), out)
    elif dtype in (pl.Date, pl.Datetime) and column in tables.schema.dates:
        has_zone = getattr(dtype, "time_zone", None) is not None
        wall = series.dt.replace_time_zone(None) if has_zone else series
        tables.fill_dates(column, wall.to_numpy(), series.to_numpy() if has_zone else None, out, series.item)
    elif _goes_by_levels(series, column in tables.encoders):
        texts = series.cast(pl.String)
        levels = texts.unique().drop_nulls().to_list()
        codes = texts.cast(pl.Enum(levels)).to_physical().cast(pl.Int64).fill_null(-1)
        tables.fill_levels(column, tables.levels(column, levels, codes.to_numpy(), None), out)
    else:
        tables.fill(column, np.fromiter(series.to_list(), object, len(series)), out)


def _goes_by_levels(series: Any, is_encoded: bool) -> bool:
    if not is_encoded:
        return series.dtype in (pl.Categorical, pl.Enum)  # which `levels` may have to refuse
    return len(series) >= _MANY_ROWS and series.dtype == pl.String
