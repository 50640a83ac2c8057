"""Turns the values in a category column into the numbers that the compiled model takes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from numbers import Number
from typing import Any

import numpy as np

from flatwood_runtime.native import INT32, INT64, Array, Library
from flatwood_runtime.schema import Categories

# The code of a value that the model refuses, here and in `flatwood_encode_many`.
REFUSED = -math.inf
# By Arrow's numbers for its types of text, the type of their offsets.
ARROW_TEXTS: dict[int, np.dtype[Any]] = {13: INT32, 34: INT64}

# From here on, finding the distinct numbers first is quicker than looking each one up.
_MANY_NUMBERS = 200
_MAX_REMEMBERED = 4096
_SCALARS = float, np.generic, Number
_BOOLEANS = {"false": 0, "true": 1}


def is_missing(value: Any) -> bool:
    """Whether the value is None, NaN, NaT, pandas' NA or NumPy's masked constant."""
    if isinstance(value, _SCALARS):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant")


class Encoder(dict[Any, float]):
    """Maps every value to its code, which is REFUSED if the source library would raise an error.

    It is a dict so that a known value costs one look-up, and no call.

    refuses: whether any value can be REFUSED.
    takes_positions: a numeric array holds codes already.
    ambiguous: a number could be meant as a position or as a category.
    misplaced: the categories that, in a numeric array, can only have been meant as themselves.
    native: the compiled file encodes texts as this does.
    audits_texts: it does not, but `of_texts` can make up for the difference.
    knows_none: the model learned None, so a null is not NaN.
    """

    refuses: bool
    takes_positions = ambiguous = audits_texts = False
    misplaced: frozenset[float] = frozenset()
    native: bool

    def __init__(self, column: int, library: Library, nan: float, none: float | None) -> None:
        """nan, none: their codes. None is as NaN unless it has one of its own."""
        self._column, self._library, self._nan = column, library, nan
        self[None] = nan if none is None else none
        self.knows_none = none is not None

    def explain(self, value: Any) -> str:
        """What an error says of a value that is REFUSED."""
        raise NotImplementedError

    def remember(self, value: Any, code: float) -> float:
        """Return the code, and keep it for the next time. Only a text's is kept, since 3 == 3.0 as a key."""
        if type(value) is str and len(self) < _MAX_REMEMBERED and len(value) < 256:
            self[value] = code
        return code

    def of_missing(self, value: Any) -> float:
        """The code of a missing value other than None."""
        if value is np.nan:
            self[value] = self._nan  # which every Arrow-backed pandas column asks for
        return self._nan if isinstance(value, Number) else self[None]

    def of_any(self, value: Any) -> float:
        """Also takes what cannot be a key, such as NumPy's masked constant."""
        return self[value] if value.__hash__ else self[None] if is_missing(value) else REFUSED

    def of_values(self, values: Sequence[Any]) -> Array:
        """The codes of Python values."""
        return np.fromiter(map(self.__getitem__, values), np.float64, len(values))

    def of_numbers(self, numbers: Array) -> Array:
        """The codes of a numeric column."""
        if len(numbers) < _MANY_NUMBERS:
            return self.of_values(numbers.tolist())
        distinct, place = np.unique(numbers, return_inverse=True)
        return self.of_values(distinct.tolist()).take(place)

    def of_levels(self, levels: Sequence[Any]) -> Array:
        """The codes for a table's own list of categories."""
        return self.of_values(levels)

    def of_texts(self, texts: Any, offsets: Array, codes: Array) -> None:
        """Fill `codes` from UTF-8 texts that lie end to end. Only if `native` or `audits_texts`."""
        self._library.encode_many(self._column, texts, offsets, codes)

    def takes_arrow(self, kind: Any) -> bool:
        """Whether the compiled file can look up values of this Arrow type, where they lie."""
        return kind.id in ARROW_TEXTS and (self.native or self.audits_texts)

    def of_arrow(self, values: Any, null: Any, codes: Array) -> None:
        """Fill `codes` from an array that it takes, chunked or not. A null counts as the value `null`."""
        start, dtype = 0, ARROW_TEXTS[values.type.id]
        for chunk in getattr(values, "chunks", (values,)):
            if count := len(chunk):
                _, offsets, texts = chunk.buffers()
                bounds = np.frombuffer(offsets, dtype, count + 1, chunk.offset * dtype.itemsize)
                aligned = bounds if bounds.flags.aligned else bounds.copy()
                self.of_texts(texts or b"", aligned, codes[start : start + count])
                start += count
        if values.null_count:
            codes[np.asarray(values.is_null())] = self[null]


class LabelEncoder(Encoder):
    """A value's code is its position among the model's categories."""

    def __init__(self, column: int, library: Library, known: Categories, auditing: bool) -> None:
        values = known.values
        super().__init__(column, library, math.nan, known.none if known.knows_none and not auditing else None)
        self.update((value, float(code)) for code, value in enumerate(values) if not is_missing(value))
        all_text = all(isinstance(value, str | None) for value in self)
        unknown = None if auditing else known.unknown
        self._unknown = REFUSED if unknown is None else unknown
        numbers = ((isinstance(value, str), as_number(value)) for value in self)
        self._numbers = {(is_text, number) for is_text, number in numbers if number is not None}
        self.refuses = unknown is None or bool(self._numbers)
        self.takes_positions = known.kind == "coded"
        self.native = all_text and not auditing
        has_own_code = known.unknown is None or not 0 <= known.unknown < len(values)
        self.audits_texts = all_text and auditing and has_own_code
        self.ambiguous = self.takes_positions and not all_text
        if self.ambiguous:
            self.misplaced = non_positions(values)
        # Among texts, a number can only be meant as a position.
        self._numbers_are_positions = self.takes_positions and all_text

    def __missing__(self, value: Any) -> float:
        if type(value) is str and not self._numbers:
            return self._unknown
        if is_missing(value):
            return self.of_missing(value)
        if self._is_mistyped(value):
            return REFUSED
        if self._numbers_are_positions and isinstance(value, int | float | np.number):
            return float(value)
        return self._unknown

    def of_levels(self, levels: Sequence[Any]) -> Array:
        """The codes of a category column's levels. A level is never a position."""
        codes = [
            self[level] if level in self or is_missing(level) or self._is_mistyped(level) else self._unknown
            for level in levels
        ]
        return np.array(codes, np.float64)

    def of_texts(self, texts: Any, offsets: Array, codes: Array) -> None:
        """See `Encoder.of_texts`."""
        super().of_texts(texts, offsets, codes)
        if self.audits_texts:
            codes[np.isnan(codes)] = REFUSED

    def explain(self, value: Any) -> str:
        """Why the value is refused: it is unknown, or known as another type."""
        if not self._is_mistyped(value):
            return "is not among the model's categories, which `info` lists"
        given, known = ("text", "number") if isinstance(value, str) else ("number", "text")
        return f"is a {given}, and the model knows that category as a {known}; convert the column to {known}s"

    def _is_mistyped(self, value: Any) -> bool:
        """Whether it is 7 for "007", or the reverse, as when a file is read with other types than before."""
        return bool(self._numbers) and (not isinstance(value, str), as_number(value)) in self._numbers


class HashEncoder(Encoder):
    """A value's code is the hash of its text."""

    refuses = native = True

    def __init__(self, column: int, library: Library, known: Categories, auditing: bool) -> None:
        nan = math.nan if auditing or known.imputed else REFUSED
        super().__init__(column, library, nan, known.none if known.knows_none and not auditing else None)

    def __missing__(self, value: Any) -> float:
        if isinstance(value, str):
            text = value.encode(errors="surrogatepass")
        elif isinstance(value, int | np.integer | np.bool_):
            return self[str(int(value))]
        elif isinstance(value, bytes):
            text = value
        else:
            return self.of_missing(value) if is_missing(value) else REFUSED
        code = np.empty(1, np.float64)
        self.of_texts(text, np.array([0, len(text)], np.int64), code)
        return self.remember(value, code.item())

    def explain(self, value: Any) -> str:
        """Why the value is refused: it has no text to hash."""
        return (
            "cannot be a category of this model; pass a text or an integer, also in place of a missing value"
        )


def non_positions(categories: Sequence[Any]) -> frozenset[float]:
    """The numbers among categories, also as float32, that are neither a position nor pandas' missing -1."""
    numbers = np.array([each for each in categories if isinstance(each, int | float)], np.float64)
    with np.errstate(over="ignore"):
        spellings = frozenset(np.append(numbers, numbers.astype(np.float32)).tolist())
    return spellings.difference(range(-1, len(categories)))


def as_number(value: Any) -> float | None:
    """The number that a value is or spells, if any."""
    try:
        return float(_BOOLEANS.get(value.lower(), value) if isinstance(value, str) else value)
    except (ValueError, TypeError, OverflowError):
        return None
