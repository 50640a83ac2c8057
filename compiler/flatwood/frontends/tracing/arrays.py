"""The stand-in for a NumPy array whose first axis is the rows, and for a sparse matrix."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, partialmethod
from itertools import chain, cycle
from typing import Any, Self, TypeAlias, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from flatwood.frontends import arithmetic
from flatwood.frontends.columns import Columns
from flatwood.frontends.tracing import values
from flatwood.frontends.tracing.along_rows import (
    REDUCTIONS,
    across_rows,
    place_of_extreme,
    reduce_row,
    running,
)
from flatwood.frontends.tracing.standin import (
    FUNCTIONS,
    Cell,
    Position,
    RowCount,
    StandIn,
    is_all,
    row_number_in,
)
from flatwood.frontends.tracing.trace import MIXES_ROWS, current, recorded, stop, unsupported
from flatwood.frontends.tracing.values import Value

# The shape of one row, or the number of dimensions if that is one or two.
Form: TypeAlias = int | tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Positions(Position):
    """Stands for the numbers of some rows.

    mask: of the rows, as from `np.where`; or None for each in turn, as from `np.arange(len(X))`.
    columns: what `np.where` gave beside them, for a mask of two dimensions.
    """

    mask: Any = None
    columns: Any = None


class Array(StandIn):
    """Stands for an array of shape (rows, ...). Its methods are those of `np.ndarray`.

    _inner: the shape of one row, whose cells are in C order.
    _is_list: it stands for what `tolist` gives.
    """

    __class__ = np.ndarray  # type: ignore[assignment]
    _rank, _is_list = 1, False

    def __init__(self, cells: Iterable[Cell], form: Form = 2, rows: Sequence[Value] = ()) -> None:
        self._cells, self._rows = list(cells), rows
        self._inner = (len(self._cells),)[: form - 1] if isinstance(form, int) else form
        self.ndim = 1 + len(self._inner)

    @classmethod
    def _of(cls, new: Iterable[Value], form: Form = 2, rows: Sequence[Value] = ()) -> Self:
        """Return a new array of the values, in their common type."""
        return cls(map(Cell, in_common_type(list(new))), form, rows)

    def _like(self, new: Iterable[Value]) -> Self:
        return self._of(new, self._inner, self._rows)

    @property
    def _places(self) -> Any:
        """The position of each cell, in the shape of a row."""
        return np.arange(len(self._cells)).reshape(self._inner)

    def _view(self, places: Any) -> Self:
        return type(self)([self._cells[at] for at in places.flat], places.shape, self._rows)

    def _widened(self, *operands: Any) -> Self:
        """Return itself, broadcast to the shape of the operands' rows."""
        if self.ndim == 1 or 1 not in self._inner:
            return self
        shapes = [_shape_of_row(each, self.ndim) for each in operands]
        for shape, each in zip(shapes, operands, strict=True):
            for own, other in zip(self._inner[::-1], shape[::-1], strict=False):
                if 1 != own != other != 1 and not isinstance(each, StandIn):
                    current().given.conversion.guesses.fit_width(other)
        return self._view(np.broadcast_to(self._places, np.broadcast_shapes(self._inner, *shapes)))

    def _combine(self, function: Any, *operands: Any) -> Self:
        return StandIn._combine(self._widened(*operands), function, *operands)

    def _spread(self, operand: Any) -> list[Value]:
        return broadcast(operand, self)

    def _store(self, new: StandIn) -> None:
        for cell, value in zip(self._cells, self._spread(new), strict=True):
            cell.write(values.stored_in(cell.value, value))

    def _select(self, key: Any) -> tuple[Self, Any]:
        """Return a view of the indexed columns, and the index of the rows."""
        rows, *rest = key if type(key) is tuple else (key,)
        if type(rows) is Positions and rows.mask is not None:
            if rest[:1] and rest[0] is rows.columns:
                return self, rows.mask
            rows = rows.mask if rows.columns is None else rows.__array__()
        if rows is None:
            unsupported("a new first axis")
        if rest[:1] and np.ndim(rest[0]) == 1 and np.asarray(rest[0]).dtype == bool:
            _expect_width(self, len(rest[0]))
        return self._view(self._places[(*[...] * (rows is Ellipsis), *rest)]), rows

    def _picks(self, key: Any) -> list[Any] | None:
        """For `X[np.arange(len(X)), places]`, return whether each column is the one at the row's place."""
        if not (type(key) is tuple and type(key[0]) is Positions and key[0].mask is None):
            return None
        if self.ndim != 2 or key[1].ndim != 1:
            unsupported("this index")
        (place,), count = key[1]._values, len(self._cells)
        masks = [values.isin(place, [at, at - count]) for at in range(count)]
        values.require(values.any_of(masks), unknown_category=True)
        return masks

    def __getitem__(self, key: Any) -> Any:
        if (number := row_number_in(key)) is not None:
            return number.read(self, key)
        if masks := self._picks(key):
            picked = self._values[0]
            for mask, value in zip(masks, self._values, strict=True):
                picked = values.select(mask, value, picked)
            return self._of([picked], 1)
        view, rows = self._select(key)
        if not is_all(rows):
            return view._masked(masks_in(rows))
        is_copy = isinstance(key, tuple) and any(np.ndim(each) > 0 for each in key[1:])
        return view.copy() if is_copy else view

    def __setitem__(self, key: Any, new: Any) -> None:
        if (number := row_number_in(key)) is not None:
            number.write(self, self, key, new)
            return
        if masks := self._picks(key):
            view, news = self, self[:, 0]._combine(lambda each: each, new)._values * len(masks)
        else:
            view, rows = self._select(key)
            part = view if is_all(rows) else view._masked(masks_in(rows))
            news = StandIn._combine(part, lambda each: each, new)._values
            masks = [True] if is_all(rows) else view._spread(rows) if rows.ndim > 1 else rows._values
        for cell, value, mask in zip(view._cells, news, cycle(masks)):
            cell.write(values.stored_in(cell.value, values.select(mask, value, cell.value)))

    @property
    def shape(self) -> tuple[Any, ...]:
        """Its number of rows is no number."""
        return super().shape[0], *self._inner

    @property
    def dtype(self) -> Any:
        """The likeliest type. The check finds out if another would give other results."""
        return np.result_type(*map(values.likely_dtype, self._values))

    @property
    def T(self) -> Any:
        """A value that can only be taken apart, or transposed back."""
        return self.transpose()

    def _copy(self, order: Any = None) -> Self:
        return type(self)(map(Cell, self._values), self._inner, self._rows)

    def _astype(self, dtype: Any, copy: bool = True) -> Self:
        converted = self._map(lambda each: values.astype(each, dtype))
        if dtype in (str, "str", "U"):  # unlike pandas, NumPy prints a missing value
            converted = converted._map(lambda each: values.fillna(each, "nan"))
        return converted if copy else maybe_view(self, converted)

    def _reshape(self, *shape: Any, order: str = "C") -> Self:
        rows, *rest = shape[0] if isinstance(shape[0], tuple | list) else shape
        if isinstance(rows, RowCount):
            return self._view(self._places.reshape(rest))
        if rows == -1 and math.prod(rest) > 1:
            _expect_width(self, math.prod(rest))
        if rows != -1 or math.prod(rest) != len(self._cells):
            stop(f"reshaping to {shape} {MIXES_ROWS}")
        return self._view(self._places.reshape(rest))

    def _ravel(self, order: str = "C") -> Self:
        return self._reshape(-1)

    def _squeeze(self, axis: Any = None) -> Self:
        return self._view(self._places.squeeze(None if axis is None else self._own_axes(axis)))

    def _clip(self, min: Any = None, max: Any = None) -> Self:
        return self._map(lambda *each: values.ufunc("clip", *each), min, max)

    def _round(self, decimals: int = 0) -> Self:
        return self._map(lambda each: values.ufunc("round", each, decimals))

    def _own_axes(self, axis: Any) -> tuple[int, ...]:
        """Return some of its axes as those of a row. That of the rows is then -1."""
        return tuple(each % self.ndim - 1 for each in np.ravel(axis).tolist())

    def _along(
        self, name: str, axis: Any, function: Callable[[list[Value]], Any], keepdims: bool = False
    ) -> Self:
        """Call a function on each line along an axis. It gives a value, or a list for a new line."""
        if axis is None or -1 in (axes := self._own_axes(axis)):
            stop(f"`{name}` {MIXES_ROWS}" + ", or pass axis=1" * (self.ndim > 1))
        places, row = np.moveaxis(self._places, axes, range(-len(axes), 0)), self._values
        others = places.shape[: -len(axes)]
        results = [function([row[at] for at in line]) for line in places.reshape(math.prod(others), -1)]
        if type(results[0]) is list:
            lines = self._of(chain(*results), (*others, len(results[0])), self._rows)
            return lines._view(np.moveaxis(lines._places, -1, axes[0]))
        reduced = self._of(results, others, self._rows)
        return reduced._view(np.expand_dims(reduced._places, axes)) if keepdims else reduced

    def _reduce(self, name: str, axis: Any = None, *, keepdims: bool = False, **options: Any) -> Self:
        if axis is None or self._own_axes(axis) == (-1,):
            return cast(Self, across_rows(self, name, None))
        return self._along(name, axis, partial(reduce_row, name, **options), keepdims)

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
        return self._along("argmax", axis, partial(place_of_extreme, comparison))

    def argmin(self, axis: Any = None) -> Self:
        """As in NumPy."""
        return self.argmax(axis, "less")

    def cumsum(self, axis: Any = None) -> Self:
        """As in NumPy."""
        return self._along("cumsum", axis, partial(running, "add"))

    def cumprod(self, axis: Any = None) -> Self:
        """As in NumPy."""
        return self._along("cumprod", axis, partial(running, "multiply"))

    def flatten(self) -> Self:
        """As in NumPy."""
        return self._ravel()._copy()

    def tolist(self) -> Self:
        """Return a copy with Python's numbers, which a vectorizer or a model takes as it does a list."""
        listed = self._map(lambda each: each if arithmetic.is_boolean(each) else values.astype(each, object))
        listed._is_list = True
        return listed

    def transpose(self, *axes: Any) -> Any:
        """As in NumPy."""
        first, *rest = np.ravel(axes).tolist() or range(self.ndim)[::-1]
        if first and self.ndim > 2:
            unsupported("moving the axis of the rows")
        return Transposed(self) if first else self._view(self._places.transpose(self._own_axes(rest)))

    def dot(self, weights: Any) -> Any:
        """As in NumPy."""
        return FUNCTIONS["dot"](self, weights)


for _name in REDUCTIONS:
    setattr(Array, _name, partialmethod(recorded(Array._reduce), _name))


class Transposed(NDArrayOperatorsMixin):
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

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if ufunc is np.matmul:
            return (operands[1].T @ operands[0].T).T
        if method != "__call__" or options:
            self.__array__()
        return ufunc(*map(_turned, operands)).T

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        name, (first, *rest) = function.__name__, arguments
        if name == "dot":
            return np.matmul(*arguments)
        return getattr(first, name)(*rest, **options) if hasattr(type(first), name) else self.__array__()

    def __array__(self, *_: Any, **__: Any) -> Any:
        unsupported("this use of a transposed array")

    def _reduce(self, name: str, axis: Any = None, **options: Any) -> Any:
        return getattr(self.T, name)(1 if axis in (0, -2) else None, **options).T


for _name in (*REDUCTIONS, "argmax", "argmin"):
    setattr(Transposed, _name, partialmethod(Transposed._reduce, _name))


def _turned(operand: Any) -> Any:
    """Return an operand of a transposed array as that of the array itself."""
    if type(operand) is Transposed:
        return operand.T
    if isinstance(operand, StandIn):
        return (
            as_array(operand)[:, None] if operand.ndim == 1 else unsupported("this use of a transposed array")
        )
    return np.atleast_2d(operand).T if np.ndim(operand) else operand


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
    shape, wanted = _shape_of_row(operand, like.ndim), _shape_of_row(like, like.ndim)
    if isinstance(operand, StandIn):
        row = operand._values
    elif np.ndim(operand) == 0:
        row = [operand[()] if isinstance(operand, np.ndarray) else operand]
    else:
        # As arrays, so that their type counts in every release of NumPy.
        array = np.asarray(operand)
        row = list(array.reshape(-1, 1) if array.dtype.kind in "biuf" else array.ravel())
    if len(row) == 1 or shape == wanted:
        return row * len(like._cells) if len(row) == 1 else row
    if not isinstance(operand, StandIn) and shape[-1] > 1:
        _expect_width(like, shape[-1])
    if len(wanted) == 1:
        raise ValueError(f"expected {wanted[0]} columns or one, got {len(row)}")
    return [row[at] for at in np.broadcast_to(np.arange(len(row)).reshape(shape), wanted).flat]


def _shape_of_row(operand: Any, ndim: int) -> tuple[int, ...]:
    """Return the shape of what an operand holds for each row of an array of so many dimensions."""
    if isinstance(operand, StandIn):
        if not operand.ndim:
            stop(f"combining one row's value with all the rows {MIXES_ROWS}")
        if operand.ndim != ndim:
            stop(f"broadcasting against more dimensions {MIXES_ROWS}; index it with [:, None]")
        return operand._inner if isinstance(operand, Array) else (len(operand._cells),) * (operand.ndim == 2)
    shape = np.asarray(operand).shape
    if math.prod(shape[: max(len(shape) - ndim + 1, 0)]) > 1:
        stop(f"an operand with a value for each row {MIXES_ROWS}")
    return shape[max(len(shape) - ndim + 1, 0) :]


def _expect_width(rows: StandIn, count: int) -> None:
    """Correct the input's width, if it is a guess and a fitted array has another."""
    if count != (rows._inner[-1] if rows.ndim > 2 else len(rows._cells)):
        current().given.conversion.guesses.fit_width(count)


def masks_in(index: Any) -> list[Value]:
    """Return the masks in an index of rows, which can be nothing else."""
    if not (isinstance(index, StandIn) and not index._rows):
        stop(f"taking rows by their position {MIXES_ROWS}")
    return [values.as_mask(each) for each in index._values]
