"""The stand-in for a NumPy array of one or two dimensions, and for a sparse matrix."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partialmethod
from typing import Any, Self, cast

import numpy as np

from flatwood.frontends import arithmetic
from flatwood.frontends.columns import Columns
from flatwood.frontends.tracing import values
from flatwood.frontends.tracing.along_rows import REDUCTIONS, across_rows, place_of_extreme, reduce_row
from flatwood.frontends.tracing.standin import FUNCTIONS, Cell, RowCount, StandIn, is_all
from flatwood.frontends.tracing.trace import MIXES_ROWS, current, recorded, stop, unsupported
from flatwood.frontends.tracing.values import Value


class Array(StandIn):
    """Stands for an array of shape (rows,) or (rows, columns). Its methods are those of `np.ndarray`."""

    __class__ = np.ndarray  # type: ignore[assignment]
    _rank = 1

    def __init__(self, cells: Iterable[Cell], ndim: int = 2, rows: Sequence[Value] = ()) -> None:
        self._cells, self.ndim, self._rows = list(cells), ndim, rows

    @classmethod
    def _of(cls, new: Iterable[Value], ndim: int = 2, rows: Sequence[Value] = ()) -> Self:
        """Return a new array of the values, in their common type."""
        return cls(map(Cell, in_common_type(list(new))), ndim, rows)

    def _like(self, new: Iterable[Value]) -> Self:
        return self._of(new, self.ndim, self._rows)

    def _widened(self, *operands: Any) -> Self:
        """Return itself, broadcast to the width of constant operands."""
        sizes = [
            np.size(each) for each in operands if isinstance(each, list | tuple) or type(each) is np.ndarray
        ]
        count = max(sizes, default=1) if len(self._cells) == 1 and self.ndim == 2 else 1
        return type(self)(self._cells * count, self.ndim, self._rows)

    def _combine(self, function: Any, *operands: Any) -> Self:
        return StandIn._combine(self._widened(*operands), function, *operands)

    def _spread(self, operand: Any) -> list[Value]:
        return broadcast(operand, self)

    def _store(self, new: StandIn) -> None:
        for cell, value in zip(self._cells, self._spread(new), strict=True):
            cell.write(values.stored_in(cell.value, value))

    def _ufunc(self, name: str, *operands: Value) -> Value:
        result = values.ufunc(name, *operands)
        if name not in ("floor_divide", "remainder"):
            return result
        # Unlike pandas, NumPy gives 0 for an integer that is divided by 0.
        is_zero = values.ufunc("equal", operands[1], 0)
        if not isinstance(is_zero, Columns) and not is_zero:
            return result
        return values.select(values.all_of([is_zero, values.holds_integers(result)]), 0, result)

    def _select(self, key: Any) -> tuple[Self, Any]:
        """Return a view of the indexed columns, and the index of the rows."""
        rows, *rest = key if isinstance(key, tuple) else (key,)
        if not rest or (self.ndim == 1 and rest == [None]):
            return type(self)(self._cells, self.ndim + len(rest), self._rows), rows
        if self.ndim == 1 or rest[1:] not in ([], [None]) or rest[0] is None:
            unsupported("this number of dimensions")
        places = np.arange(len(self._cells))[rest[0]]
        return type(self)([self._cells[at] for at in places.flat], places.ndim + len(rest), self._rows), rows

    def __getitem__(self, key: Any) -> Self:
        view, rows = self._select(key)
        if not is_all(rows):
            return view._masked(masks_in(rows))
        is_copy = isinstance(key, tuple) and np.ndim(key[-1]) > 0
        return view.copy() if is_copy else view

    def __setitem__(self, key: Any, new: Any) -> None:
        view, rows = self._select(key)
        part = view if is_all(rows) else view._masked(masks_in(rows))
        news = part._widened()._combine(lambda each: each, new)._values
        masks = [True] * len(news) if is_all(rows) else view._spread(rows) if rows.ndim == 2 else None
        for at, (cell, value) in enumerate(zip(view._cells, news, strict=True)):
            mask = masks[at] if masks else rows._values[0]
            cell.write(values.stored_in(cell.value, values.select(mask, value, cell.value)))

    @property
    def dtype(self) -> Any:
        """The likeliest type. The check finds out if another would give other results."""
        return np.result_type(*map(values.likely_dtype, self._values))

    @property
    def T(self) -> Any:
        """A value that can only be taken apart, or transposed back."""
        return Transposed(self) if self.ndim == 2 else self

    def _copy(self, order: Any = None) -> Self:
        return type(self)(map(Cell, self._values), self.ndim, self._rows)

    def _astype(self, dtype: Any, copy: bool = True) -> Self:
        converted = self._map(lambda each: values.astype(each, dtype))
        if dtype in (str, "str", "U"):  # unlike pandas, NumPy prints a missing value
            converted = converted._map(lambda each: values.fillna(each, "nan"))
        return converted if copy else maybe_view(self, converted)

    def _reshape(self, *shape: Any, order: str = "C") -> Self:
        rows, *rest = shape[0] if isinstance(shape[0], tuple | list) else shape
        is_counted, width = isinstance(rows, RowCount), len(self._cells)
        if not (
            (is_counted or rows == -1)
            and rest in ([width], [-1] * is_counted or None, [] if width == 1 else None)
        ):
            stop(f"reshaping to {shape} {MIXES_ROWS}")
        return type(self)(self._cells, 1 + len(rest), self._rows)

    def _ravel(self, order: str = "C") -> Self:
        return self._reshape(-1)

    def _squeeze(self, axis: Any = None) -> Self:
        return self._ravel() if len(self._cells) == 1 else self

    def _clip(self, min: Any = None, max: Any = None) -> Self:
        return self._map(lambda *each: values.ufunc("clip", *each), min, max)

    def _round(self, decimals: int = 0) -> Self:
        return self._map(lambda each: values.ufunc("round", each, decimals))

    def _reduce(self, name: str, axis: Any = None, *, keepdims: bool = False, **options: Any) -> Self:
        if (found := across_rows(self, name, axis)) is not None:
            return cast(Self, found)
        return self._of([reduce_row(name, self._values, **options)], 1 + keepdims, self._rows)

    copy, astype, reshape, ravel, squeeze, clip, round = (
        _copy,
        _astype,
        _reshape,
        _ravel,
        _squeeze,
        _clip,
        _round,
    )

    def argmax(self, axis: Any = None, comparison: str = "greater") -> Self:
        """As in NumPy."""
        across_rows(self, "argmax", axis)
        return self._of([place_of_extreme(comparison, self._values)], 1, self._rows)

    def argmin(self, axis: Any = None) -> Self:
        """As in NumPy."""
        return self.argmax(axis, "less")

    def flatten(self) -> Self:
        """As in NumPy."""
        return self._ravel()._copy()

    def tolist(self) -> Self:
        """Return a copy, which a vectorizer or a model takes as it does a list."""
        return self._copy()

    def transpose(self) -> Any:
        """As in NumPy."""
        return self.T

    def dot(self, weights: Any) -> Any:
        """As in NumPy."""
        return FUNCTIONS["dot"](self, weights)


for _name in REDUCTIONS:
    setattr(Array, _name, partialmethod(recorded(Array._reduce), _name))


class Transposed:
    """Stands for an array of shape (columns, rows)."""

    def __init__(self, array: Array) -> None:
        self.T = array

    def transpose(self) -> Array:
        """Return the array of shape (rows, columns)."""
        return self.T

    def __getitem__(self, key: Any) -> Any:
        return self.T[:, key].T

    def __iter__(self) -> Iterator[Array]:
        return (self[at] for at in range(self.T.shape[1]))

    def __array__(self, *_: Any, **__: Any) -> Any:
        unsupported("computing with a transposed array")


class Sparse(StandIn):
    """Stands for a sparse matrix that an earlier step made, which can be made dense."""

    _rank, ndim = 0, 2

    def __init__(self, matrix: Columns) -> None:
        self._matrix = matrix

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        from scipy.sparse import csr_matrix

        return csr_matrix

    @property
    def _cells(self) -> list[Cell]:  # type: ignore[override]
        unsupported("computing with a sparse matrix before toarray()")

    def toarray(self) -> Array:
        """As in SciPy."""
        return Array(map(Cell, values.split(replace(self._matrix, sparse="never", stores_zeros=False))))

    def tocsr(self) -> Self:
        """As in SciPy."""
        return self

    todense, copy, tocsc = toarray, tocsr, tocsr


def as_array(data: Any) -> Any:
    """Return a table or a series as NumPy takes it, and anything else as it is."""
    if not isinstance(data, StandIn) or type(data) is Array:
        return data
    data._require_names()
    return maybe_view(data, Array._of(data._values, data.ndim, data._rows))


def maybe_view(source: StandIn, result: Any) -> Any:
    """Note that whether the result shares its source's memory depends on the input's types."""
    result._cells = [cell.twin(value) for cell, value in zip(source._cells, result._values, strict=True)]
    return result


def in_common_type(row: list[Value]) -> list[Value]:
    """Return the values in the type of an array that holds them all."""
    like = next((each for each in row if isinstance(each, Columns)), None)
    if like is None:
        return row if any(isinstance(each, str | None) for each in row) else list(np.array(row))
    columns = [values.without_category_type(values.as_column(each, like)) for each in row]
    kinds = [each.types[0] for each in columns]
    if len(set(kinds)) == 1 and not kinds[0].is_given:
        return columns
    types = np.array(
        [replace(arithmetic.join(columns), container="pandas").as_plain_array().types[0]], object
    )
    return [replace(each, types=types) for each in columns]


def broadcast(operand: Any, like: StandIn) -> list[Value]:
    """Return an operand's value for each column of `like`, by NumPy's rules."""
    count = len(like._cells)
    if isinstance(operand, StandIn):
        if operand.ndim not in (0, like.ndim):
            stop(f"broadcasting one dimension against two {MIXES_ROWS}; index it with [:, None]")
        row = operand._values
    elif np.ndim(operand) == 0:
        row = [operand[()] if isinstance(operand, np.ndarray) else operand]
    else:
        array = np.asarray(operand)
        if array.size != array.shape[-1] or (like.ndim == 1 and array.size > 1):
            stop(f"an operand with a value for each row {MIXES_ROWS}")
        # As arrays, so that their type counts in every release of NumPy.
        row = list(array.reshape(-1, 1) if array.dtype.kind in "biuf" else array.ravel())
    if len(row) not in (1, count):
        if not isinstance(operand, StandIn):
            current().given.conversion.guesses.fit_width(len(row))
        raise ValueError(f"expected {count} columns or one, got {len(row)}")
    return row * (count // len(row))


def masks_in(index: Any) -> list[Value]:
    """Return the masks in an index of rows, which can be nothing else."""
    if not (isinstance(index, StandIn) and not index._rows):
        stop(f"taking rows by their position {MIXES_ROWS}")
    return [values.as_mask(each) for each in index._values]
