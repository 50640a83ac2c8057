"""NumPy's element-wise functions as steps of the IR, with the types and roundings of their results."""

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
    is_weak = like.names is not None or np.lib.NumpyVersion(np.__version__).major < 2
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
    return apply("select", _is_nan(other), other, result) if isinstance(other, Matrix) else result


def _logical(operation: str, *operands: Any) -> Any:
    if not all(map(is_boolean, operands)):
        raise UnsupportedModelError("& | and ~ are supported only on the results of comparisons")
    return apply(operation, *operands)


def _not(operand: Any) -> Any:
    return apply("equal", _logical("copy", operand), 0)


def _is_nan(operand: Matrix) -> Any:
    return _not(apply("equal", operand, operand))


def _power(base: Any, exponent: Any) -> Any:
    is_square = isinstance(exponent, int | float) and exponent == 2
    return apply("multiply", base, base) if is_square else apply("power", base, exponent)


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
    **{name: partial(apply, name) for name in ("absolute", "sqrt", "exp", "log", "log1p", *_COMPARISONS)},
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
    **dict.fromkeys(("bitwise_and", "logical_and"), partial(_logical, "at_most")),
    **dict.fromkeys(("bitwise_or", "logical_or"), partial(_logical, "at_least")),
    **dict.fromkeys(("invert", "logical_not"), _not),
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "clip": clip,
    "where": _where,
    "hstack": partial(_concatenate, axis=1),
    "column_stack": partial(_concatenate, axis=1),
    "concatenate": _concatenate,
}
