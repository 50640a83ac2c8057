"""NumPy's functions on stand-ins, but for its ufuncs. Each takes the arguments of NumPy's own."""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from flatwood.frontends import arithmetic
from flatwood.frontends.tracing import values
from flatwood.frontends.tracing.along_rows import REDUCTIONS, add_up
from flatwood.frontends.tracing.arrays import Array, Transposed, as_array
from flatwood.frontends.tracing.standin import FUNCTIONS, Cell, RowCount, StandIn, elementwise
from flatwood.frontends.tracing.trace import MIXES_ROWS, current, stop, unsupported
from flatwood.frontends.tracing.values import Value, ufunc


def array(data: Any, dtype: Any = None, *, copy: bool | None = True, order: Any = None) -> Any:
    """Stand for `np.array`."""
    if isinstance(data, list | tuple):
        return Transposed(array(_stack(data, axis=1), dtype))
    converted = as_array(data) if dtype is None else as_array(data).astype(dtype, copy=False)
    return converted.copy() if copy else converted


def full(shape: Any, fill_value: Any, dtype: Any = None) -> Array:
    """Stand for `np.full`."""
    rows, *width = shape if isinstance(shape, tuple | list) else [shape]
    if not isinstance(rows, RowCount) or len(width) > 1:
        unsupported("an array of this shape")
    return Array(map(Cell, np.full(width or 1, fill_value, dtype)), 1 + len(width))


def column_stack(parts: Sequence[Any]) -> Array:
    """Stand for `np.column_stack`."""
    if not all(isinstance(each, StandIn) and not each._rows for each in parts):
        unsupported("joining the rows to anything but other columns of the same rows")
    return Array._of(value for each in parts for value in as_array(each)._values)


def bin_of(value: Value, edges: Sequence[Any], comparison: str) -> Value:
    """Return how many edges a value passes."""
    return add_up([ufunc(comparison, value, np.array([edge], float)) for edge in edges])


def _concatenate(parts: Sequence[Any], axis: int = 0) -> Array:
    if axis not in (1, -1) or any(each.ndim != 2 for each in parts):
        stop(f"joining arrays end to end {MIXES_ROWS}; use np.column_stack")
    return column_stack(parts)


def _stack(parts: Sequence[Any], axis: int = 0) -> Any:
    if any(np.ndim(each) != 1 for each in parts):
        unsupported("stacking anything but single columns")
    return column_stack(parts) if axis in (1, -1) else Transposed(column_stack(parts))


def _where(condition: Any, yes: Any, no: Any) -> Any:
    operands = map(as_array, (condition, yes, no))
    return elementwise(lambda mask, *each: values.select(values.truth(mask), *each), *operands)


def _select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Any:
    # Before NumPy 2, a number beside texts becomes one too.
    default = str(default) if all(isinstance(each, str) for each in choicelist) and default == 0 else default
    pairs = reversed(list(zip(condlist, choicelist, strict=True)))
    return reduce(lambda rest, pair: _where(pair[0], pair[1], rest), pairs, default)


def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    return a.clip(min if a_min is None else a_min, max if a_max is None else a_max)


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
    if not isinstance(a, StandIn) or isinstance(b, StandIn) or a.ndim != 2:
        stop(f"this product {MIXES_ROWS}")
    if type(a) is not Array and hasattr(b, "index") and not isinstance(b, list | tuple):
        b = b.loc[list(a.columns)]
    if len(b) != len(a._cells):
        current().given.conversion.guesses.fit_width(len(b))
    scores = arithmetic.join([values.as_column(each) for each in as_array(a)._values]).linear(b)
    return Array._of(values.split(scores), np.ndim(b), a._rows)


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = as_array(x)
    if ord in (None, 2):
        return np.sqrt((x * x).sum(axis, keepdims=keepdims))
    if ord not in (1, math.inf):
        unsupported(f"a norm of order {ord}")
    return (abs(x).sum if ord == 1 else abs(x).max)(axis, keepdims=keepdims)


def _on_columns(function: Callable[..., Any], arr: Any, indices: Any, axis: Any = None) -> Any:
    """Stand for a function that picks columns, such as `np.delete`."""
    if axis not in (1, -1):
        stop(f"np.{function.__name__} along this axis {MIXES_ROWS}")
    return as_array(arr)[:, function(np.arange(arr.shape[1]), indices)].copy()


def _diff(a: Any, axis: int = -1) -> Any:
    if a.ndim != 2 or axis == 0:
        stop(f"np.diff {MIXES_ROWS}")
    return as_array(a)[:, 1:] - as_array(a)[:, :-1]


def _full_like(a: Any, fill_value: Any, dtype: Any = None) -> Any:
    if dtype is not None:
        return full(a.shape, fill_value, dtype)
    return as_array(a)._map(lambda each: values.stored_in(each, fill_value))


def _expand_dims(a: Any, axis: int) -> Any:
    return as_array(a)[:, None] if axis in (1, -1) else unsupported("a new first axis")


def _atleast_2d(a: Any) -> Any:
    return as_array(a) if a.ndim == 2 else Transposed(as_array(a)[:, None])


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
    if type(a) in (list, tuple):
        a, axis = _stack(a, axis=1), 1 if axis == 0 else None
    return getattr(np, name)(a, axis=axis, **options)


FUNCTIONS.update({f"numpy.{name}": partial(_of_a_list, name) for name in REDUCTIONS})
FUNCTIONS.update(
    {name: partial(_own_method, name) for name in (*REDUCTIONS, "round", "squeeze", "transpose")},
    **{name: partial(_array_method, name) for name in ("ravel", "copy", "astype")},
    reshape=lambda a, shape=None, newshape=None: _array_method("reshape", a, newshape or shape),
    **{f"nan{name}": partial(_array_method, name, skips_nan=True) for name in REDUCTIONS[:-2]},
    **{name: partial(_array_method, name) for name in ("median", "argmax", "argmin")},
    amin=partial(_own_method, "min"),
    average=_average,
    amax=partial(_own_method, "max"),
    around=partial(_own_method, "round"),
    append=lambda arr, values, axis=None: _concatenate([arr, values], axis),
    atleast_1d=as_array,
    atleast_2d=_atleast_2d,
    clip=_clip,
    column_stack=column_stack,
    concatenate=_concatenate,
    count_nonzero=lambda a, axis=None, **options: (as_array(a) != 0).sum(axis, **options),
    delete=partial(_on_columns, np.delete),
    diff=_diff,
    digitize=_digitize,
    dot=_dot,
    empty_like=lambda a, dtype=None: _full_like(a, 0, dtype),
    expand_dims=_expand_dims,
    full_like=_full_like,
    hstack=partial(_concatenate, axis=1),
    interp=_interp,
    isin=lambda element, members: as_array(element)._map(lambda each: values.isin(each, members)),
    nan_to_num=_nan_to_num,
    ndim=lambda a: a.ndim,
    norm=_norm,
    ones_like=lambda a, dtype=None: _full_like(a, 1, dtype),
    ptp=lambda a, axis=None, **options: np.max(a, axis, **options) - np.min(a, axis, **options),
    searchsorted=lambda a, v, side="left": _digitize(v, a, side == "left"),
    select=_select,
    shape=lambda a: a.shape,
    stack=_stack,
    take=partial(_on_columns, np.take),
    vstack=_stack,
    where=_where,
    zeros_like=lambda a, dtype=None: _full_like(a, 0, dtype),
)
