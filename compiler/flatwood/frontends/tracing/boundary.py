"""Makes a stand-in of the matrix that a step is given, and a matrix of the stand-in that it returns."""

from dataclasses import replace
from typing import Any

import numpy as np

from flatwood.frontends import arithmetic
from flatwood.frontends.columns import Columns
from flatwood.frontends.tracing import values
from flatwood.frontends.tracing.arrays import Array, Sparse, in_common_type
from flatwood.frontends.tracing.standin import Cell, StandIn
from flatwood.frontends.tracing.trace import MIXES_ROWS, stop, unsupported


def stand_in_for(matrix: Columns, index: Any = None) -> StandIn:
    """Return what stands for the table, series, array or sparse matrix that the real code would get."""
    if matrix.sparse == "always" or (matrix.sparse == "input" and matrix.schema.records):
        matrix.want_absent(0.0)
        return Sparse(matrix)
    if matrix.container == "polars":
        unsupported("a Polars table, unlike one of pandas,")
    columns = [*map(values.as_flags, values.split(matrix.dense_only()))]
    if not matrix.is_table:
        return Array(map(Cell, in_common_type(columns)), 1 if matrix.is_flat else 2)
    from flatwood.frontends.tracing import frames, labelled, pandas_calls, series  # noqa: F401 (for FUNCTIONS)

    names = range(len(columns)) if matrix.names is None else matrix.names.tolist()
    if matrix.is_flat:
        return series.Series(Cell(columns[0]), names[0], index or labelled.GIVEN)
    is_nameless = matrix.conversion.guesses.is_table and matrix.names is None
    return (frames.Nameless if is_nameless else frames.Frame)(
        names, map(Cell, columns), index or labelled.GIVEN
    )


def columns_in(result: Any) -> Columns:
    """Return the matrix that a stand-in holds."""
    if type(result) is Sparse:
        return result._matrix
    if not isinstance(result, StandIn) or result.ndim not in (1, 2):
        stop(f"expected it to return an array or a table of its rows, got {type(result).__name__}")
    if result._rows:
        stop(f"leaving out some rows {MIXES_ROWS}")
    row, names = result._values, vars(result).get("_names", [vars(result).get("name")])
    if not row:
        stop("it returns no columns")
    if any(type(name).__name__ == "Dummies" for name in names):
        stop(f"making a column for each category in the batch {MIXES_ROWS}, and then reindex(columns=...)")
    like = next((each for each in row if isinstance(each, Columns)), None)
    matrix = replace(
        arithmetic.join([values.as_column(each, like) for each in row]), is_flat=result.ndim == 1
    )
    if isinstance(result, Array):
        return replace(matrix, container="array", sparse="never")
    are_named = all(isinstance(name, str) for name in names)
    return replace(
        matrix, container="pandas", sparse="never", names=np.array(names, object) if are_named else None
    )
