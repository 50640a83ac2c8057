"""NumPy's element-wise functions as steps of the IR, with the types and roundings of their results."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.matrix import Matrix
from flatwood.ir import Precision
from flatwood.ir.steps import INEXACT_OPERATIONS

AnyMatrix = TypeVar("AnyMatrix", bound=Matrix)

BOOLEAN = ColumnType.of(bool)
_COMPARISONS = ("greater", "greater_equal", "equal")
_IS_NUMPY_1 = np.lib.NumpyVersion(np.__version__).major < 2
_SAME_NAMES = ("absolute", "sqrt", "floor", "ceil", "rint", "sign", "floor_divide", "remainder")
_FLOATS_ONLY = {"divide", "sqrt", *INEXACT_OPERATIONS}


def apply(operation: str, *operands: Any, in_place: bool = False) -> Any:
    """Apply one of the IR's operations to matrices and constants, which broadcast along a row.

    in_place: the results keep the type of the first operand, as in `X -= mean`.
    """
    matrices = [each for each in operands if isinstance(each, Matrix)]
    like = max(matrices, key=lambda each: len(each.slots))
    operands = tuple(each if isinstance(each, Matrix) else _constant(each, like) for each in operands)
    widths = {len(each.slots) if isinstance(each, Matrix) else np.size(each) for each in operands}
    if len(widths - {1}) > 1:
        like.conversion.require_width()
        raise UnsupportedModelError(f"expected operands of one width, or of width 1, got {sorted(widths)}")
    count = max(widths)
    if count > len(like.slots):
        like.conversion.require_width()
    operands = tuple(_widened(each, count) for each in operands)
    like = _widened(like, count)

    # A condition has no say in the type. An array has one type, and a table one for each column.
    typed = operands[:1] if in_place else operands[operation == "select" :]
    parts = [[at] for at in range(count)] if like.names is not None else [slice(None)]
    types, by_precision = np.empty(count, object), dict[Precision, list[int]]()
    for part in parts:
        types[part] = kind = _result_type(typed, part, operation in _FLOATS_ONLY)
        by_precision.setdefault(kind.precision, []).extend(np.arange(count)[part].tolist())

    values = [
        each.numbers() if isinstance(each, Matrix) else np.full(count, each, float) for each in operands
    ]
    rounds = not (in_place and isinstance(operands[-1], np.ndarray | np.generic))
    slots = np.empty(count, np.int64)
    for precision, at in by_precision.items():
        chosen = (each[at] for each in values)
        slots[at] = like.builder.apply(operation, *chosen, precision=precision, round_constants=rounds)
    types = np.full(count, BOOLEAN) if operation in _COMPARISONS else types
    return replace(like.dense_only(), slots=slots, types=types)


def call_ufunc(name: str, operands: Sequence[Any], in_place: bool = False) -> Any:
    """Record a call of the NumPy ufunc of that name."""
    if name == "add" and all(map(is_boolean, operands)):
        name = "logical_or"
    if name in ("add", "subtract", "multiply", "divide"):
        return apply(name, *operands, in_place=in_place)
    if name not in UFUNCS:
        raise _unknown(name)
    return UFUNCS[name](*operands)


def call_function(name: str, arguments: Sequence[Any], options: dict[str, Any]) -> Any:
    """Record a call of any other NumPy function."""
    if name not in FUNCTIONS:
        raise _unknown(name)
    return FUNCTIONS[name](*arguments, **options)


def clip(matrix: AnyMatrix, a_min: Any = None, a_max: Any = None) -> AnyMatrix:
    """Record `np.clip`."""
    for operation, bound in ("at_least", a_min), ("at_most", a_max):
        matrix = matrix if bound is None else _extreme(operation, matrix, bound)
    return matrix


def join(matrices: Sequence[AnyMatrix]) -> AnyMatrix:
    """Put matrices side by side. Each column keeps its type."""
    _require_matrices(matrices)
    return matrices[0].beside(matrices[1:])


def is_boolean(matrix: Any) -> bool:
    """Return whether it holds the results of comparisons."""
    return isinstance(matrix, Matrix) and all(each == BOOLEAN for each in matrix.types)


def _constant(value: Any, like: Matrix) -> Any:
    """Return a Python number, which takes the other operands' type, or a NumPy value, which has its own."""
    if type(value) in (bool, int, float):
        return value
    array = np.asarray(value)
    if array.dtype.kind not in "biuf" or array.size != (array.shape or (1,))[-1]:
        raise UnsupportedModelError(f"expected a number, or one for each column, got {value!r:.200}")
    # A NumPy scalar counts as a Python one in pandas, and before NumPy 2.
    is_weak = like.names is not None or _IS_NUMPY_1
    return array.item() if is_weak and not array.ndim else array.ravel()


def _widened(operand: Any, count: int) -> Any:
    if isinstance(operand, Matrix) and len(operand.slots) < count:
        return operand.take(np.zeros(count, int))
    return operand


def _result_type(operands: Sequence[Any], part: Any, floats_only: bool) -> ColumnType:
    matrices = [each.take(part) for each in operands if isinstance(each, Matrix)]
    constants = [each for each in operands if not isinstance(each, Matrix)]
    if not matrices:
        return ColumnType.of(np.result_type(*constants))
    kind = join(matrices).common_type
    dtypes = (each.dtype for each in constants if isinstance(each, np.ndarray))
    kind = replace(kind, fixed=np.result_type(kind.fixed, *dtypes).name)
    if floats_only or float in map(type, constants):
        return ColumnType(kind.precision)
    return ColumnType.of(np.int64) if kind == BOOLEAN and int in map(type, constants) else kind


def _require_matrices(matrices: Sequence[Any]) -> None:
    if not all(isinstance(each, Matrix) for each in matrices):
        raise UnsupportedModelError("only Columns can be joined, and no constants")


def _extreme(operation: str, one: Any, other: Any) -> Any:
    """Record `np.maximum` or `np.minimum`, which give NaN if either operand is NaN."""
    one, other = (one, other) if isinstance(one, Matrix) else (other, one)
    result = apply(operation, one, other)
    if isinstance(other, Matrix):
        return apply("select", _is_nan(other), other, result)
    return apply("select", np.isnan(other), other, result) if np.isnan(other).any() else result


def _logical(operation: str, *operands: Any) -> Any:
    if not all(is_boolean(each) or isinstance(each, bool | np.bool_) for each in operands):
        raise UnsupportedModelError(
            "& | ^ and ~ are supported only on the results of comparisons; for a column of flags, "
            "write `column == 1`"
        )
    return apply(operation, *operands)


def _on_truths(name: str, *operands: Any) -> Any:
    truths = (
        call_ufunc("not_equal", [x, 0]) if isinstance(x, Matrix) and not is_boolean(x) else x
        for x in operands
    )
    return UFUNCS[name](*(each if isinstance(each, Matrix) else bool(each) for each in truths))


def _not(operand: Any) -> Any:
    return _logical("equal", operand, False)


def _is_nan(operand: Matrix) -> Any:
    return _not(apply("equal", operand, operand))


def _power(base: Any, exponent: Any) -> Any:
    """NumPy takes short cuts for some exponents."""
    if type(exponent) is float and exponent == 0.5 and _IS_NUMPY_1:  # which takes no root of integers
        return apply("power", apply("replace_between", base, -math.inf, -math.inf, math.nan), exponent)
    if type(exponent) in (int, float) and exponent in (-1, 0.5, 1, 2):
        base = apply("multiply", base, 1.0) if type(exponent) is float else base
        return UFUNCS[{-1: "reciprocal", 0.5: "sqrt", 1: "positive", 2: "square"}[exponent]](base)
    return apply("power", base, exponent)


def _skipping_nan(operation: str, one: Any, other: Any) -> Any:
    """Record `np.fmax` or `np.fmin`."""
    one, other = (one, other) if isinstance(one, Matrix) else (other, one)
    return apply(operation, apply("replace_nan", one, other), other)


def _box_cox_1p(matrix: Any, power: float) -> Any:
    logged = apply("log1p", matrix)
    return apply("divide", apply("expm1", apply("multiply", logged, power)), power) if power else logged


def _box_cox_exponent(matrix: Any, power: float) -> Any:
    return apply("divide", apply("log1p", apply("multiply", matrix, power)), power) if power else matrix


def _logit(share: Any) -> Any:
    """SciPy changes its formula around a half."""
    centred = apply("multiply", apply("subtract", share, 0.5), 2)
    near = apply("subtract", apply("log1p", centred), apply("log1p", apply("multiply", centred, -1)))
    far = apply("log", apply("divide", share, apply("subtract", 1, share)))
    return apply(
        "select", apply("greater", 0.3, share), far, apply("select", apply("greater", share, 0.65), far, near)
    )


def _round(matrix: Any, decimals: int = 0) -> Any:
    if not decimals:
        return apply("rint", matrix)
    there, back = ("multiply", "divide") if decimals > 0 else ("divide", "multiply")
    scale = 10.0 ** abs(decimals)
    return apply(back, apply("rint", apply(there, matrix, scale)), scale)


def _where(*operands: Any) -> Any:
    return apply(
        "select", *(each.as_plain_array() if isinstance(each, Matrix) else each for each in operands)
    )


def _concatenate(matrices: Sequence[AnyMatrix], axis: int = 0) -> AnyMatrix:
    if axis not in (1, -1):
        raise UnsupportedModelError("rows cannot be joined; join columns, with axis=1")
    _require_matrices(matrices)
    return join([each.as_plain_array() for each in matrices]).as_array()


def _unknown(name: str) -> UnsupportedModelError:
    return UnsupportedModelError(f"np.{name} is not supported; docs/converters.md lists what is")


UFUNCS: dict[str, Callable[..., Any]] = {
    **{name: partial(apply, name) for name in (*_SAME_NAMES, *_COMPARISONS, *INEXACT_OPERATIONS)},
    "fabs": partial(apply, "absolute"),
    "positive": partial(apply, "copy"),
    "reciprocal": lambda x: apply("divide", 1, x),
    **dict.fromkeys(("radians", "deg2rad"), lambda x: apply("multiply", x, math.pi / 180)),
    **dict.fromkeys(("degrees", "rad2deg"), lambda x: apply("multiply", x, 180 / math.pi)),
    "expit": lambda x: apply("divide", 1, apply("add", apply("exp", apply("multiply", x, -1)), 1)),
    "boxcox": partial(apply, "box_cox"),
    "boxcox1p": _box_cox_1p,
    "inv_boxcox": lambda x, power: apply("exp", _box_cox_exponent(x, power)),
    "inv_boxcox1p": lambda x, power: apply("expm1", _box_cox_exponent(x, power)),
    "logit": _logit,
    "float_power": lambda *both: apply(
        "power", *(x.astype(float) if hasattr(x, "astype") else x for x in both)
    ),
    "ndtr": partial(apply, "normal_share"),
    "ndtri": partial(apply, "normal_quantile"),
    "heaviside": lambda x, at_zero: apply(
        "select", apply("equal", x, 0), at_zero, apply("at_least", apply("sign", x), 0.0)
    ),
    "fmax": partial(_skipping_nan, "at_least"),
    "fmin": partial(_skipping_nan, "at_most"),
    "isinf": lambda x: apply("equal", apply("absolute", x), math.inf),
    "isfinite": lambda x: apply("greater", math.inf, apply("absolute", x)),
    "negative": lambda x: apply("multiply", x, -1),
    "square": lambda x: apply("multiply", x, x),
    "power": _power,
    "trunc": partial(apply, "truncate"),
    "maximum": partial(_extreme, "at_least"),
    "minimum": partial(_extreme, "at_most"),
    "less": lambda x, y: apply("greater", y, x),
    "less_equal": lambda x, y: apply("greater_equal", y, x),
    "not_equal": lambda x, y: _not(apply("equal", x, y)),
    "isnan": _is_nan,
    "bitwise_and": partial(_logical, "at_most"),
    "bitwise_or": partial(_logical, "at_least"),
    "bitwise_xor": lambda x, y: _not(_logical("equal", x, y)),
    "invert": _not,
    **{f"logical_{name}": partial(_on_truths, f"bitwise_{name}") for name in ("and", "or", "xor")},
    "logical_not": partial(_on_truths, "invert"),
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "clip": clip,
    "round": _round,
    "where": _where,
    "hstack": partial(_concatenate, axis=1),
    "column_stack": partial(_concatenate, axis=1),
    "concatenate": _concatenate,
}
