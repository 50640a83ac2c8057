"""Finds the category of any spelling, for a model that cleans its texts first: see `schema.Cleaning`."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from flatwood_runtime.categories import REFUSED, Encoder, as_number, is_missing
from flatwood_runtime.native import Library
from flatwood_runtime.schema import Categories, Category


def _item(items: Any, index: int) -> Any:
    return items[index] if -len(items) <= index < len(items) else math.nan


def _first_group(text: str, pattern: str, flags: int) -> Any:
    match = re.search(pattern, text, flags)
    return match[1] if match and match[1] is not None else math.nan


def _passed(text: str, *tests: Any) -> int:
    """Bit i is set if the text passes test i, which is a method and its arguments."""
    return sum(bool(METHODS[method](text, *rest)) << bit for bit, (method, *rest) in enumerate(tests))


_OWN_METHODS = """capitalize casefold endswith lower lstrip removeprefix removesuffix replace rstrip
    startswith strip swapcase title upper zfill"""
CASINGS = ("lower", "upper", "title", "capitalize", "swapcase")
# Arrow takes the dotted capital I and the dotless small one for no case of i. Nor are these two letters.
_TURKISH = {0x130: 0x5D0, 0x131: 0x5D1}

# Each takes a text and some JSON values, and gives a text, a number or NaN. Only "str" takes other values.
METHODS: dict[str, Callable[..., Any]] = {
    **{name: getattr(str, name) for name in _OWN_METHODS.split()},
    "str": str,
    "get": _item,
    "slice": lambda text, *ends: text[slice(*ends)],
    "split": lambda text, separator, count, index: _item(text.split(separator, count), index),
    "sub": lambda text, pattern, new, count, flags: re.sub(pattern, new, text, count=count, flags=flags),
    "search": lambda text, pattern, flags: bool(re.search(pattern, text, flags)),
    "extract": _first_group,
    "test": _passed,
}


def cased_by_arrow(text: str, method: str) -> str:
    """What pandas 3 makes of a column of its `str` type: it changes each letter alone, and to one letter."""
    if method == "upper":
        return "".join(each if len(each.upper()) > 1 else each.upper() for each in text.replace("ß", "ẞ"))
    result: str = METHODS[method](text).replace("i\N{COMBINING DOT ABOVE}", "i")
    return result if "ς" in text else result.replace("ς", "\N{GREEK SMALL LETTER SIGMA}")


def depends_on_type(text: str, method: str, *arguments: Any) -> bool:
    """Whether pandas gives a test of the text two results, by the type of its column."""
    if method != "search" or not arguments[1] & re.IGNORECASE or (text + arguments[0]).isascii():
        return False
    pattern, flags = arguments
    results = {
        METHODS[method](text, pattern, flags),
        METHODS[method](text.translate(_TURKISH), pattern.translate(_TURKISH), flags),
    }
    # Among objects, pandas looks for a plain text in upper case, in which a sharp s is SS.
    if re.escape(plain := re.sub(r"\\(.)", r"\1", pattern)) == pattern:
        results.add(plain.upper() in text.upper())
    return len(results) > 1


class Vocabulary:
    """The codes of a labelled column, after each number of its cleanings."""

    def __init__(self, known: Categories) -> None:
        self._cleanings = known.cleanings
        ends = [0, *(cleaning.start for cleaning in known.cleanings), len(known.values)]
        self._levels = [{known.values[code]: code for code in range(*run)} for run in pairwise(ends)]

    def find(self, value: Any, level: int = 0) -> float | None:
        """The code of a value that has had `level` cleanings: None if it is unknown, or else REFUSED."""
        while value == value and value not in self._levels[level]:
            if level == len(self._cleanings):
                return None
            _, method, arguments = self._cleanings[level]
            if method != "str" and not isinstance(value, str):
                return REFUSED
            if method == "test" and any(depends_on_type(value, *each) for each in arguments):
                return REFUSED
            text, value, level = value, METHODS[method](value, *arguments), level + 1
            if method in CASINGS and not text.isascii() and (other := cased_by_arrow(text, method)) != value:
                code, other_code = self.find(value, level), self.find(other, level)
                return code if other_code in (None, code) else REFUSED
        return float(self._levels[level].get(value, math.nan))


class CleaningEncoder(Encoder):
    """A value's code is that of the first category that it becomes."""

    refuses, native = True, False

    def __init__(self, column: int, library: Library, known: Categories, auditing: bool) -> None:
        super().__init__(column, library, math.nan, known.none if known.knows_none and not auditing else None)
        self._find, self._prints = Vocabulary(known).find, known.cleanings[0].method == "str"
        self._unknown = REFUSED if auditing or known.unknown is None else known.unknown
        self._numbers = [number for number in map(as_number, known.values) if number is not None]

    def __missing__(self, value: Category) -> float:
        if is_missing(value):
            return self.of_missing(value)
        if (code := self._find(value)) is None:
            code = REFUSED if self._is_mistyped(value) else self._unknown
        return self.remember(value, code)

    def explain(self, value: Any) -> str:
        """See `Encoder`."""
        if isinstance(value, str):
            return "has a letter that pandas cases or matches by the column's type; respell it as in training"
        if self._prints:
            return "is written as another text than in training, as 3.0 is not 3; give the column that type"
        return "is no text, and the model cleans this column's texts; convert the column to texts"

    def _is_mistyped(self, value: Any) -> bool:
        number = None if isinstance(value, str) else as_number(value)
        # In a float32, the number has lost digits.
        return number is not None and any(
            number == known or (number % 1 and math.isclose(number, known, rel_tol=1e-7))
            for known in self._numbers
        )
