"""NumPy's functions on stand-ins, but for its ufuncs. Each takes the arguments of NumPy's own."""

import math
from collections.abc import Sequence
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from flatwood.frontends import arithmetic
from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.tracing import values
from flatwood.frontends.tracing.along_rows import REDUCTIONS, add_in_any_order, add_up, in_order, quantile
from flatwood.frontends.tracing.arrays import Array, Positions, Transposed, as_array
from flatwood.frontends.tracing.branches import unpacked
from flatwood.frontends.tracing.rearranging import rearranged
from flatwood.frontends.tracing.rows import Row
from flatwood.frontends.tracing.standin import FUNCTIONS, Cell, RowCount, StandIn, elementwise
from flatwood.frontends.tracing.trace import MIXES_ROWS, current, stop, unsupported
from flatwood.frontends.tracing.values import Value, ufunc
from flatwood.ir.stairs import Stairs

_FEW_EDGES = 16


def array(data: Any, dtype: Any = None, *, copy: bool | None = True, order: Any = None) -> Any:
    """Stand for `np.array`."""
    if current().decide and not (isinstance(data, StandIn) and data.ndim):  # of one row's values
        row = unpacked(data)
        return Row(array(Array._of(row.values() if type(row) is dict else row), dtype))
    if isinstance(data, list | tuple):
        return Transposed(array(rearranged(np.stack, data, axis=1), dtype))
    converted = as_array(data) if dtype is None else as_array(data).astype(dtype, copy=False)
    return converted.copy() if copy else converted


def full(shape: Any, fill_value: Any, dtype: Any = None) -> Array:
    """Stand for `np.full`."""
    rows, *width = shape if isinstance(shape, tuple | list) else [shape]
    if not isinstance(rows, RowCount):
        unsupported("an array of this shape")
    return Array(map(Cell, np.full(width, fill_value, dtype).flat), tuple(width))


def column_stack(parts: Sequence[Any]) -> Array:
    """Stand for `np.column_stack`."""
    if not all(isinstance(each, StandIn) and each.ndim < 3 and not each._rows for each in parts):
        unsupported("joining the rows to anything but other columns of the same rows")
    return Array._of(value for each in parts for value in as_array(each)._values)


def bin_of(value: Value, edges: Sequence[Any], comparison: str) -> Value:
    """Return how many edges a value passes."""
    if len(edges) <= _FEW_EDGES:
        return add_up([ufunc(comparison, value, np.array([edge], float)) for edge in edges])
    edges, column = np.asarray(edges, float).tolist(), values.as_column(value)
    starts = np.unique([-math.inf, *edges, *np.nextafter(edges, math.inf)])
    below = np.searchsorted(edges, starts, "left" if comparison in ("greater", "less_equal") else "right")
    counts = below if comparison.startswith("greater") else len(edges) - below
    slots = column.builder.staircase(column.numbers(), [Stairs(starts, counts.astype(float), 0.0)])
    return column.with_values(slots, ColumnType.of(np.int64))


def _where(condition: Any, *choices: Any) -> Any:
    if not choices:
        mask = as_array(condition)._map(values.truth)
        if mask.ndim == 1:
            return (Positions(mask),)
        columns = Array._of(range(len(mask._cells)), 2, mask._values)
        return Positions(mask, columns), columns
    operands = map(as_array, (condition, *choices))
    return elementwise(lambda mask, *each: values.select(values.truth(mask), *each), *operands)


def _select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Any:
    # Before NumPy 2, a number beside texts becomes one too.
    default = str(default) if all(isinstance(each, str) for each in choicelist) and default == 0 else default
    pairs = reversed(list(zip(condlist, choicelist, strict=True)))
    return reduce(lambda rest, pair: _where(pair[0], pair[1], rest), pairs, default)


def _clip(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, **ends: Any) -> Any:
    clipped = a.clip(ends.pop("min", a_min), ends.pop("max", a_max), **ends)
    return clipped if out is None else out._store(clipped) or out


def _piecewise(x: Any, condlist: Sequence[Any], funclist: Sequence[Any]) -> Any:
    x = as_array(x)
    masks = [*map(as_array, condlist), ~reduce(np.logical_or, condlist)]
    result = _full_like(x, 0)
    for mask, piece in zip(masks, funclist, strict=False):
        result[mask] = piece(x[mask]) if callable(piece) else piece
    return result


def _is_close(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    a, b = as_array(a), as_array(b)
    return (abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b) | (a == b)


def _polynomial(p: Any, x: Any) -> Any:
    x = as_array(x)
    return reduce(lambda total, factor: total * x + factor, np.asarray(p), _full_like(x, 0))


def _nan_to_num(x: Any, copy: bool = True, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    def replaced(value: Value) -> Value:
        result = ufunc("where", values.isna(value), float(nan), value)
        for infinity, put in (math.inf, posinf), (-math.inf, neginf):
            if put is None:
                narrow, wide = (math.copysign(np.finfo(each).max, infinity) for each in ("f4", "f8"))
                put = values.select(values.is_float32(value, value.common_type.precision), narrow, wide)
            result = values.select(ufunc("equal", value, infinity), put, result)
        return values.rounded_to(result, value.common_type)

    result = as_array(x)._map(replaced)
    if not copy:
        as_array(x)._store(result)
    return result


def _digitize(x: Any, bins: Any, right: bool = False) -> Any:
    if (np.diff(bins) < 0).any():
        unsupported("np.digitize with descending bins")

    def place(value: Value) -> Value:
        return values.with_levels(
            ufunc("subtract", len(bins), bin_of(value, bins, "less_equal" if right else "less")),
            range(len(bins) + 1),
        )

    return as_array(x)._map(place)


def _interp(x: Any, xp: Any, fp: Any) -> Any:
    def curve(value: Value) -> Value:
        return value.with_values(value.builder.interpolate(value.numbers(), xp, fp), values.FLOAT64)

    return as_array(x)._map(curve)


def _dot(a: Any, b: Any) -> Any:
    if type(b) is Transposed and not isinstance(a, StandIn):
        return _dot(b.T, a.T).T
    if not isinstance(a, StandIn) or isinstance(b, StandIn) or a.ndim != 2:
        stop(f"this product {MIXES_ROWS}")
    if type(a) is not Array and hasattr(b, "index") and not isinstance(b, list | tuple):
        b = b.loc[list(a.columns)]
    if len(b) != len(a._cells):
        current().given.conversion.guesses.fit_width(len(b))
    scores = arithmetic.join([values.as_column(each) for each in as_array(a)._values]).linear(b)
    return Array._of(values.split(scores), np.ndim(b), a._rows)


def _einsum(subscripts: str, *operands: Any, optimize: Any = None) -> Any:
    inputs, _, output = subscripts.replace(" ", "").partition("->")
    pairs = list(zip(inputs.split(","), map(as_array, operands), strict=True))
    if not output or any(own.rfind(output[0]) != isinstance(each, StandIn) - 1 for own, each in pairs):
        unsupported("np.einsum, unless it has -> and the rows are the first axis throughout,")
    letters = "".join(dict.fromkeys(output + inputs.replace(",", "")))

    def spread(own: str, operand: Any) -> Any:
        ordered = (operand if isinstance(operand, StandIn) else np.asarray(operand)).transpose(
            np.argsort([*map(letters.index, own)])
        )
        return ordered[tuple(slice(None) if each in own else None for each in letters)]

    product = reduce(np.multiply, (spread(*pair) for pair in pairs))
    axes = range(len(output), len(letters))
    return product._along("einsum", axes, _add_in_own_type) if axes else product


def _add_in_own_type(terms: Sequence[Value]) -> Value:
    """Unlike `sum`, einsum does not widen integers or booleans. The runtime checks these additions."""
    reduce(partial(ufunc, "add"), terms)
    return add_in_any_order(terms)


def _quantile(whole: int, a: Any, q: Any, axis: Any = None, keepdims: bool = False, **options: Any) -> Any:
    if np.ndim(q):
        return rearranged(np.stack, [_quantile(whole, a, each, axis, **options) for each in q])
    return as_array(a)._along("quantile", axis, partial(quantile, q / whole, **options), keepdims)


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = as_array(x)
    if ord in (None, 2):
        return np.sqrt((x * x).sum(axis, keepdims=keepdims))
    if ord not in (1, math.inf):
        unsupported(f"a norm of order {ord}")
    return (abs(x).sum if ord == 1 else abs(x).max)(axis, keepdims=keepdims)


def _diff(a: Any, n: int = 1, axis: int = -1) -> Any:
    def differences(row: list[Value]) -> list[Value]:
        return [ufunc("subtract", after, before) for before, after in pairwise(row)]

    return _diff(as_array(a)._along("diff", axis, differences), n - 1, axis) if n else a


def _full_like(a: Any, fill_value: Any, dtype: Any = None) -> Any:
    if dtype is not None:
        return full(a.shape, fill_value, dtype)
    return as_array(a)._map(lambda each: values.stored_in(each, fill_value))


def _own_method(name: str, a: Any, *arguments: Any, **options: Any) -> Any:
    """NumPy hands these functions to a table's methods of the same name, with its own defaults."""
    if name in ("var", "std"):
        options.setdefault("ddof", 0)
    return getattr(a, name)(*arguments, **options)


def _array_method(name: str, a: Any, *arguments: Any, **options: Any) -> Any:
    return getattr(as_array(a), name)(*arguments, **options)


def _average(a: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return as_array(a).mean(axis)
    return (as_array(a) * np.asarray(weights, float)).sum(axis) / np.sum(weights, dtype=float)


def _of_a_list(name: str, a: Any, axis: Any = None, **options: Any) -> Any:
    """NumPy looks for no stand-in inside a list, as in `np.max([a, b], axis=0)`."""
    if type(a) in (list, tuple) and current().decide:
        return getattr(np, name)(array(a), **options)
    if type(a) in (list, tuple):
        a, axis = rearranged(np.stack, a, axis=1), 1 if axis == 0 else None
    return getattr(np, name)(a, axis=axis, **options)


FUNCTIONS.update({f"numpy.{name}": partial(_of_a_list, name) for name in REDUCTIONS})
FUNCTIONS.update(
    {name: partial(_own_method, name) for name in (*REDUCTIONS, "round", "squeeze", "transpose")},
    **{name: partial(_array_method, name) for name in ("ravel", "copy", "astype")},
    reshape=lambda a, shape=None, newshape=None: _array_method("reshape", a, newshape or shape),
    **{f"nan{name}": partial(_array_method, name, skips_nan=True) for name in REDUCTIONS[:-2]},
    **{name: partial(_array_method, name) for name in ("median", "argmax", "argmin", "cumsum", "cumprod")},
    amin=partial(_own_method, "min"),
    average=_average,
    amax=partial(_own_method, "max"),
    around=partial(_own_method, "round"),
    atleast_1d=as_array,
    clip=_clip,
    column_stack=column_stack,
    count_nonzero=lambda a, axis=None, **options: (as_array(a) != 0).sum(axis, **options),
    diff=_diff,
    digitize=_digitize,
    dot=_dot,
    empty_like=lambda a, dtype=None: _full_like(a, 0, dtype),
    einsum=_einsum,
    fix=np.trunc,
    full_like=_full_like,
    isclose=_is_close,
    interp=_interp,
    isin=lambda element, members: as_array(element)._map(lambda each: values.isin(each, members)),
    nan_to_num=_nan_to_num,
    ndim=lambda a: a.ndim,
    norm=_norm,
    ones_like=lambda a, dtype=None: _full_like(a, 1, dtype),
    nonzero=_where,
    nanpercentile=partial(_quantile, 100, skips_nan=True),
    nanquantile=partial(_quantile, 1, skips_nan=True),
    percentile=partial(_quantile, 100),
    quantile=partial(_quantile, 1),
    outer=lambda a, b: as_array(a).ravel()[:, None] * np.ravel(b),
    piecewise=_piecewise,
    polyval=_polynomial,
    ptp=lambda a, axis=None, **options: np.max(a, axis, **options) - np.min(a, axis, **options),
    searchsorted=lambda a, v, side="left": _digitize(v, a, side == "left"),
    select=_select,
    shape=lambda a: a.shape,
    sort=lambda a, axis=-1: as_array(a)._along("sort", axis, in_order),
    where=_where,
    zeros_like=lambda a, dtype=None: _full_like(a, 0, dtype),
)
