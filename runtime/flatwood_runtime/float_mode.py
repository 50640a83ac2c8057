"""Runs Python and NumPy code in IEEE 754's default floating-point mode, as float_mode.h does for C.

In a thread that flushes subnormal numbers or rounds another way, conversions and sorts give other results.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_LEAST_NORMAL = sys.float_info.min
_JUST_ABOVE = 1.5 * _LEAST_NORMAL
# More than any platform's fenv_t.
_ENVIRONMENT_SIZE = 64


def is_standard() -> bool:
    """Whether this thread keeps subnormal numbers, and rounds to the nearest."""
    return _JUST_ABOVE - _LEAST_NORMAL > 0.0 and 1.0 + _LEAST_NORMAL == 1.0 - _LEAST_NORMAL


def in_standard_mode(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Makes a function set the default mode while it runs, if the thread is in another."""

    @wraps(function)
    def call(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        if is_standard():
            return function(*arguments, **keywords)
        system, environment_type, default = _fenv()
        host = environment_type()
        system.fegetenv(host)
        try:
            system.fesetenv(default)
            return function(*arguments, **keywords)
        finally:
            system.fesetenv(host)

    return call


@cache
def _fenv() -> tuple[Any, Any, Any]:
    """The C library, its fenv_t, and FE_DFL_ENV."""
    import ctypes

    system = ctypes.PyDLL(None)
    default = system["_FE_DFL_ENV"] if sys.platform == "darwin" else ctypes.c_void_p(-1)
    return system, ctypes.c_char * _ENVIRONMENT_SIZE, default
