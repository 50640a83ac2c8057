"""Python's own functions of single numbers, which raise an error where NumPy's give NaN or infinity."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from flatwood.frontends import arithmetic
from flatwood.frontends.tracing import values
from flatwood.frontends.tracing.branches import Scalar
from flatwood.frontends.tracing.standin import FUNCTIONS, StandIn
from flatwood.frontends.tracing.trace import RowError, unsupported

_PLAIN = """cbrt ceil cos cosh degrees exp expm1 fabs floor hypot isfinite isinf isnan radians sin sinh tan
tanh trunc"""
_RENAMED = {"acos": "arccos", "asin": "arcsin", "atan": "arctan", "atan2": "arctan2", "pow": "float_power"}
_IS_OUTSIDE: Mapping[str, Callable[..., Any]] = {
    **dict.fromkeys(("log", "log2", "log10"), lambda x: x <= 0),
    **dict.fromkeys(("acos", "asin"), lambda x: abs(x) > 1),
    "log1p": lambda x: x <= -1,
    "sqrt": lambda x: x < 0,
    "pow": lambda x, y: (y != np.floor(y) and x < 0) or (y < 0 and x == 0),
}


def _math(name: str, *operands: Any) -> Any:
    if any(isinstance(each, StandIn) and each.ndim for each in operands):
        unsupported(f"math.{name} of a whole column")
    if name == "log" and len(operands) == 2:
        x, base = (_math(name, each) if type(each) is Scalar else math.log(each) for each in operands)
        return x / base
    if name in _IS_OUTSIDE and _IS_OUTSIDE[name](*operands):
        raise RowError("math domain error")
    floats = (_convert(float, each) if type(each) is Scalar else each for each in operands)
    result = getattr(np, _RENAMED.get(name, name))(*floats)
    return _convert(int, result) if name in ("floor", "ceil", "trunc") else result


def _convert(dtype: type, x: Any) -> Any:
    if type(x) is not Scalar:
        unsupported(f"{dtype.__name__}() of a whole column")
    # `int(nan)` is an error that the code may catch.
    if dtype is int and not arithmetic.is_boolean(x._values[0]) and x._map(values.isna):
        raise RowError("cannot convert NaN to an integer")
    converted = x._map(lambda each: values.astype(each, dtype))
    return converted._map(lambda each: values.fillna(each, "nan")) if dtype is str else converted


FUNCTIONS.update(
    {f"math.{name}": partial(_math, name) for name in (*_PLAIN.split(), *_RENAMED, *_IS_OUTSIDE)},
    **{f"builtins.{each.__name__}": partial(_convert, each) for each in (int, float, str)},
)
