"""Reads pandas DataFrames."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from flatwood_runtime.arrays import ArrayReader
from flatwood_runtime.errors import InputError
from flatwood_runtime.from_arrow import fill_arrow
from flatwood_runtime.native import FLOAT64, Array, BlockPlan, Library, Rows
from flatwood_runtime.tables import OBJECT, TableReader


class FrameReader:
    """Goes to a DataFrame's blocks, since making a Series of a column takes longer than scoring a row."""

    def __init__(self, arrays: ArrayReader, library: Library) -> None:
        self._arrays, self._tables, schema = arrays, arrays.tables, arrays.schema
        self._fill_blocks = None if schema.texts else library.fill_blocks
        self._checks_values = bool(schema.casts.weighted or schema.casts.integer_steps)
        knows_none = any(encoder.knows_none for encoder in arrays.encoders.values())
        self._plan = BlockPlan(
            {**arrays.encoders, **dict.fromkeys(schema.ignored, False)},
            np.nan,
            arrays.tables.rounds_integers,
            None if knows_none else pd.arrays.ArrowStringArray,
            partial(_source, arrays.tables),
        )
        # The types of the last frame's columns, and their `float32_groups`. Threads may share it.
        self._last = b"", 0
        # Of the last header: what only its views share, its names, and the places of the model's columns.
        self._last_header: tuple[object, Any, Sequence[int]] = object(), None, ()

    def read(self, frame: Any) -> Rows:
        """One block of floats is read as an array, with no copy."""
        tables, header = self._tables, frame.columns
        identity, _, places = self._last_header
        if getattr(header, "_id", None) is not identity:
            places = self._match(header)
        try:
            manager = frame._mgr
            blocks = manager.blocks
            if len(blocks) == 1 and not tables.encoders and _is_floats(floats := blocks[0].values):
                if type(places) is not range or len(places) < len(floats):
                    floats = floats[: len(places)] if type(places) is range else floats[places]
                return self._arrays.read(floats.T)
            owners, lines = manager.blknos, manager.blklocs
            if self._fill_blocks:
                values = np.empty((len(places), len(frame.index)), FLOAT64)
                left, types = self._fill_blocks(self._plan, blocks, owners, lines, places, values)
                last_types, groups = self._last
                if left or types != last_types or self._checks_values:
                    sources: Any = _Sources(tables, manager, places)
                    groups = self._groups_of(sources, types)
                    tables.fill_columns(left, sources, _fill, values)
                return Rows(values.T, groups)
            owners, lines = owners.tolist(), lines.tolist()
            sources = [
                _source(tables, i, blocks[owners[at]].values, lines[at]) for i, at in enumerate(places)
            ]
        except AttributeError:
            sources = [frame.iloc[:, place] for place in places]
            sources = [s.to_numpy() if isinstance(s.dtype, np.dtype) else s.array for s in sources]
        groups = tables.groups.of_table(sources, _type_of)
        return tables.assemble(sources, len(frame.index), _fill, np.nan, groups)

    def _match(self, header: Any) -> Sequence[int]:
        """Listing a header can take longer than all the rest, so it is compared as pandas holds it."""
        _, last_names, places = self._last_header
        names = getattr(header, "_range", None) or getattr(getattr(header, "_data", None), "_pa_array", None)
        if names is None or type(names) is not type(last_names) or names != last_names:
            places = self._tables.match(header)
        self._last_header = getattr(header, "_id", None) or object(), names, places
        return places

    def _groups_of(self, sources: Any, types: bytes) -> int:
        last_types, groups = self._last
        if types == last_types:
            self._tables.groups.check_table(sources, _type_of)
            return groups
        groups = self._tables.groups.of_table(sources, _type_of)
        if all(map(types.__getitem__, self._tables.groups.columns)):
            self._last = types, groups
        return groups


class _Sources(dict[int, Any]):
    """The `_source` of each of the model's columns, made only if it is asked for."""

    def __init__(self, tables: TableReader, manager: Any, places: Sequence[int]) -> None:
        self._tables, self._manager, self._places = tables, manager, places

    def __missing__(self, column: int) -> Any:
        manager, at = self._manager, self._places[column]
        block = manager.blocks[manager.blknos.item(at)].values
        source = self[column] = _source(self._tables, column, block, manager.blklocs.item(at))
        return source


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
    if column in tables.schema.tables.compared and _holds_na(block):
        problem = (
            "holds pd.NA, which the model's own code would compare otherwise than NaN; "
            "convert the column with astype(float), or astype(object) for texts"
        )
        raise InputError(problem, int(block.isna().argmax()), column, tables.schema.name_of(column))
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


def _holds_na(block: Any) -> bool:
    return getattr(block.dtype, "na_value", None) is pd.NA and bool(block.isna().any())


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
