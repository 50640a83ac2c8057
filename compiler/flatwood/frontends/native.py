"""What the readers of the libraries' own formats share."""

import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from flatwood.errors import ModelError, UnsupportedModelError
from flatwood.ir import Output, Slots
from flatwood.ir.arrays import Bools, Floats, Ints, ensure

Answers: TypeAlias = Mapping[str, Callable[[Any], Any]]

# What Python raises when a document lacks a part, or holds the wrong kind of thing in its place.
_MALFORMED = (
    ArithmeticError,
    AttributeError,
    LookupError,
    RecursionError,
    SyntaxError,
    TypeError,
    ValueError,
)


@contextmanager
def reading(path: Path, library: str) -> Iterator[None]:
    """Turn whatever a malformed file causes into one error that names it."""
    remedy = f"copy the file again, or save it again with {library}"
    try:
        with np.errstate(all="ignore"):
            yield
    except UnsupportedModelError as error:
        raise UnsupportedModelError(f"{path}: {error}") from None
    except ModelError as error:
        is_damaged = str(error).startswith("the model is damaged")
        raise ModelError(f"{path}: {error}; {remedy}" if is_damaged else f"{path}: {error}") from None
    except (*_MALFORMED, struct.error) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise ModelError(f"{path}: the model is damaged or cut short: {problem[:200]}; {remedy}") from error


def opening(head: bytes) -> bytes:
    """Text from its first character on, past a byte order mark and white space."""
    return head.removeprefix(b"\xef\xbb\xbf").lstrip()


def installed(library: str) -> ModuleType | None:
    try:
        return import_module(library)
    except (ImportError, OSError):  # OSError: its native library does not load
        return None


def integers(values: Any, name: str, count: int | None = None) -> Ints:
    """A list of whole numbers from a parsed document, as int64."""
    array = np.asarray(values)
    ensure(array.dtype.kind in "biu" or not array.size, f"{name} must hold whole numbers")
    return sized(array.astype(np.int64), name, count)


def floats(values: Any, name: str, count: int | None = None, dtype: type = np.float64) -> Floats:
    """A list of numbers from a parsed document."""
    array = np.asarray(values)
    ensure(array.dtype.kind in "fiu", f"{name} must hold numbers")
    return sized(array.astype(dtype), name, count)


def sized(array: NDArray[Any], name: str, count: int | None) -> NDArray[Any]:
    ensure(array.ndim == 1, f"{name} must be a list")
    ensure(count in (None, len(array)), f"expected {count} values in {name}, got {len(array)}")
    return array


def within(values: Ints, low: int, high: int) -> bool:
    """Whether low <= value < high for all values."""
    return not len(values) or bool(low <= values.min() and values.max() < high)


def swap(where: Bools, left: Ints, right: Ints) -> tuple[Ints, Ints]:
    return np.where(where, right, left), np.where(where, left, right)


def given_names(names: Sequence[str], invented_prefix: str = "") -> tuple[str, ...] | None:
    """Column names, unless they are missing or only count the columns."""
    ensure(all(isinstance(name, str) for name in names), "a column name is not text")
    counting = all(name.removeprefix(invented_prefix) == str(column) for column, name in enumerate(names))
    return None if counting or not all(names) else tuple(names)


def squeezed(slots: Slots, dtype: Any = "float64") -> Output:
    """An output that is flat if it has one value, as the boosting libraries shape theirs."""
    return Output(slots, len(slots) == 1, dtype)


def unfitted(estimator: Any) -> ModelError:
    return ModelError(f"this {type(estimator).__name__} is not fitted; call fit before compiling it")
