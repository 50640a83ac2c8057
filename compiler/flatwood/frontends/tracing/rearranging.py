"""NumPy's functions that only move values, such as `np.stack` and `np.delete`.

NumPy's own function runs on arrays of markers, which shows where each value goes, and whether rows mix.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from flatwood.frontends.tracing import values as ops
from flatwood.frontends.tracing.arrays import Array, Transposed, as_array, maybe_view
from flatwood.frontends.tracing.standin import FUNCTIONS, Cell, StandIn
from flatwood.frontends.tracing.trace import MIXES_ROWS, stop, unsupported

_COPIES = ("append", "concatenate", "delete", "dstack", "hstack", "repeat", "roll", "stack", "tile", "vstack")
_VIEWS = (
    "array_split",
    "atleast_2d",
    "expand_dims",
    "flip",
    "fliplr",
    "hsplit",
    "moveaxis",
    "split",
    "swapaxes",
)
_BATCH_SIZES = (2, 3)


@dataclass(frozen=True)
class _Marker:
    row: int
    cell: Cell


def rearranged(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Call such a function on stand-ins."""
    results = [
        function(*_marked(arguments, size), **{name: _marked(each, size) for name, each in options.items()})
        for size in _BATCH_SIZES
    ]
    if isinstance(results[0], list):
        return [_unmarked(function, *parts) for parts in zip(*results, strict=True)]
    return _unmarked(function, *results)


def _marked(argument: Any, size: int) -> Any:
    if type(argument) in (list, tuple):
        return type(argument)(_marked(each, size) for each in argument)
    if type(argument) is Transposed:
        return _marked(argument.T, size).T
    if not isinstance(argument, StandIn):
        return argument
    if (array := as_array(argument))._rows:
        unsupported("joining or rearranging a selection of rows")
    markers = [[_Marker(row, cell) for cell in array._cells] for row in range(size)]
    return np.array(markers, object).reshape(size, *array._inner)


def _unmarked(function: Callable[..., Any], *batches: Any) -> Any:
    is_transposed = batches[0].ndim == 2 and batches[0].shape[1] != batches[1].shape[1]
    rows: list[list[Any]] = []
    for size, batch in zip(_BATCH_SIZES, batches, strict=True):
        for at, row in enumerate(batch := batch.T if is_transposed else batch):
            row = np.ravel(row).tolist()
            if len(batch) != size or any(type(each) is _Marker and each.row != at for each in row):
                stop(f"this use of np.{function.__name__} {MIXES_ROWS}")
            rows.append([each.cell if type(each) is _Marker else each for each in row])
    # A table's cells are new in each batch.
    held = [[each.value if type(each) is Cell else each for each in row] for row in rows]
    if len({tuple(map(ops.key_of, row)) for row in held}) > 1:
        stop(f"this use of np.{function.__name__} {MIXES_ROWS}")
    result = Array._of(held[0], batch.shape[1:])
    if function.__name__ in _VIEWS and all(type(each) is Cell for each in rows[0]):
        result = maybe_view(Array(rows[0]), result)
    return result.T if is_transposed else result


def _insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    """Unlike the others, it keeps the array's type."""
    inserted = rearranged(np.insert, arr, obj, values, axis)
    first = as_array(arr)._values[0]
    return inserted._map(lambda each: ops.stored_in(first, each))


FUNCTIONS.update({name: partial(rearranged, getattr(np, name)) for name in _COPIES + _VIEWS}, insert=_insert)
