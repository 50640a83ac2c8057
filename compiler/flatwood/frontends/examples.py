"""Texts on which to try a model's derived columns: the user's own if there are any, and made-up ones."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import product
from typing import Any

from flatwood_runtime.derived import function_of
from flatwood_runtime.schema import Derivation

FAILED: Any = type("Failed", (), {})()
MAX_OWN, MAX_HINTS = 64, 24
_USUAL = (
    "Loved it!! Fits GREAT, isn't too big... 10/10?",
    "  the red Dress\tis <b>not</b> what I  wanted.\nSee https://shop.example.com/a?b=1 #sale @Ann ",
    "Naïve café crème, 2 x 250 g (été)",
    "Braund, Mr. Owen Harris",
    'Cumings, Mrs. John "Jack" (Florence)',
    "ann.lee@example.com",
    *("x", "Yes", "no", "MALE", "C85", "B/12/P", "0013_02", "A-17-b", "red,green|blue;x"),
    *("7", "42", "3.5", "-1", "90210", "1,250", "$1,200.50", "45%", "9:30"),
    *("PC 17599", " 36 months", "10+ years", "18.2 kmpl", "2h 50m", "1200 - 1400", "Toy Story (1995)", ""),
    *("2021-03-14", "2019-12-31 23:59:58", "07/31/2022", "14-03-2021", "Dec-2015", "March 4, 2020"),
)


def texts_for(steps: Iterable[Derivation], known: Iterable[Any] = ()) -> list[str]:
    """Return texts of many forms, some of which hold what the steps look for, or the `known` labels."""
    hints = list(dict.fromkeys(hint for step in steps for hint in _hints(step)))[:MAX_HINTS]
    labels = [each for each in known if isinstance(each, str)][:MAX_HINTS]
    forms = (form.format(hint) for hint, form in product(hints, ("{}", "12{}", "Ab{0}7{0}cd")))
    around = (form.format(each) for each, form in product(labels, ("{}", "Ab, {}. Cd")))
    return list(dict.fromkeys([*_USUAL, *forms, *around]))


def own_values(data: Any, name: str | None) -> list[Any]:
    """Return the first values of a column of the user's rows, if those are at hand."""
    with suppress(TypeError, LookupError, AttributeError):
        if isinstance(data, list) or hasattr(data, "ndim") or name is not None:
            return [
                each for each in (data if name is None else data[name])[:MAX_OWN] if isinstance(each, str)
            ]
    return []


def evaluate(
    steps: Mapping[int, Derivation], columns: Mapping[int, Sequence[Any]]
) -> dict[int, Sequence[Any]]:
    """Return these columns and all that are derived from them alone, with FAILED for a refused value."""
    found = dict(columns)
    for column, step in steps.items():
        if column not in found and all(each in found for each in step.sources):
            function, rows = function_of(step), zip(*(found[each] for each in step.sources), strict=False)
            with warnings.catch_warnings(action="ignore"):
                found[column] = [_tried(function, row) for row in rows]
    return found


def _tried(function: Any, values: Sequence[Any]) -> Any:
    with suppress(Exception):
        if not any(each is FAILED for each in values):
            return function(*values)
    return FAILED


def _hints(step: Derivation) -> Iterator[str]:
    constants: Iterable[Any] = step.arguments
    if step.method == "python":
        constants = (
            each.value for each in ast.walk(ast.parse(step.arguments[0])) if isinstance(each, ast.Constant)
        )
    for text in (each for each in constants if isinstance(each, str) and 0 < len(each) < 80):
        if re.search("%[YymdHb]", text):
            yield datetime(2020, 2, 29, 17, 5, 9).strftime(text)
        yield from (text, *re.findall(r"(?<!\\)\w{3,}", text))
