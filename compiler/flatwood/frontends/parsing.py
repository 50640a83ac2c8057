"""What the readers of the libraries' own formats share."""

import struct
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flatwood.errors import FlatwoodError, ModelError, UnsupportedModelError
from flatwood.ir import Output, Slots, Tree
from flatwood.ir.arrays import Bools, Floats, Ints, ensure

# The most outputs that a model may state without the trees to show for them.
MAX_IDLE_OUTPUTS = 1 << 16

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
def understanding(library: str) -> Iterator[None]:
    """Turn whatever a malformed model causes into one error, with a remedy."""
    remedy = f"copy the file again, or save it again with {library}"
    try:
        with np.errstate(all="ignore"):
            yield
    except FlatwoodError as error:
        if str(error).startswith("the model is damaged"):
            raise ModelError(f"{error}; {remedy}") from None
        raise
    except (*_MALFORMED, struct.error) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise ModelError(f"the model is damaged or cut short: {problem[:200]}; {remedy}") from error


@contextmanager
def reading(path: Path, library: str) -> Iterator[None]:
    """As `understanding`, and every error names the file."""
    try:
        with understanding(library):
            yield
    except ModelError as error:
        raise type(error)(f"{path}: {error}") from error.__cause__


def opening(head: bytes) -> bytes:
    """Text from its first character on, past a byte order mark and white space."""
    return head.removeprefix(b"\xef\xbb\xbf").lstrip()


def installed(library: str) -> ModuleType | None:
    """Return a library's module, or None if it cannot be imported."""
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
    """Return the array, once it is known to be a list, of `count` values if that is given."""
    ensure(array.ndim == 1, f"{name} must be a list")
    ensure(count in (None, len(array)), f"expected {count} values in {name}, got {len(array)}")
    return array


def within(values: Ints, low: int, high: int) -> bool:
    """Whether low <= value < high for all values."""
    return not len(values) or bool(low <= values.min() and values.max() < high)


def swap(where: Bools, left: Ints, right: Ints) -> tuple[Ints, Ints]:
    """Exchange the children of the nodes that `where` marks."""
    return np.where(where, right, left), np.where(where, left, right)


def idle_tree(n_outputs: int) -> Tree:
    """Stands for a model with no trees. Its one leaf is -0, the only number that changes no sum."""
    none, zero = np.full(1, -1), np.zeros(1)
    return Tree(none, none, none, zero, zero, np.full((1, n_outputs), -0.0), cover=np.ones(1))


def refuse_unknown(fields: Iterable[str], known: Collection[str], library: str, newest: str) -> None:
    """A field that a later release adds can change the scores, so none is passed over."""
    if unknown := set(fields).difference(known):
        raise UnsupportedModelError(
            f"the {library} model has the unknown field {min(unknown)[:40]!r}; "
            f"train it with {library} {newest} or older"
        )


def given_names(names: Sequence[str], invented_prefix: str = "") -> tuple[str, ...] | None:
    """Column names, unless they are missing or only count the columns."""
    ensure(all(isinstance(name, str) for name in names), "a column name is not text")
    counting = all(name.removeprefix(invented_prefix) == str(column) for column, name in enumerate(names))
    return None if counting or not all(names) else tuple(names)


def squeezed(slots: Slots, dtype: Any = "float64") -> Output:
    """An output that is flat if it has one value, as the boosting libraries shape theirs."""
    return Output(slots, len(slots) == 1, dtype)


def unfitted(estimator: Any) -> ModelError:
    """Return the error for a booster that has not been trained."""
    return ModelError(f"this {type(estimator).__name__} is not fitted; call fit before compiling it")
