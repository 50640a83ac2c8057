"""What pandas does to one text of a column, by the names that `schema.Derivation` uses.

Where pandas keeps texts in Arrow, as it does from version 3, it changes their case and matches patterns by
Arrow's rules, and in a column of objects by Python's. A text on which that matters is refused, unless it is
only a matter of classes such as `\\w` and the column's type is known.
"""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable
from operator import methodcaller
from typing import Any

from flatwood_runtime.categories import is_missing
from flatwood_runtime.spellings import CASINGS, METHODS, cased_by_arrow, depends_on_type

CLASSES = re.compile(r"\\[wWdDsSbB]")
_BY_TYPE = "pandas' result for it depends on the type of its column"


def method_of(name: str, arguments: tuple[Any, ...], in_objects: bool) -> Callable[..., Any]:
    """The function of a row's values.

    arguments: unless it is among `_OF_ANY`, the first says what a missing text gives: True, False, None for
        itself, or "by type" for False in pandas' usual type.
    in_objects: the texts came in a pandas column of objects.
    """
    if name in _OF_ANY:
        return lambda *values: _OF_ANY[name](*values, *arguments)
    if_missing, *rest = arguments
    function: Any
    if name.startswith("re."):
        function = _with_pattern(name.removeprefix("re."), in_objects, *rest)
    elif name in CASINGS:
        function = _casing(name)
    elif name in _ARROWS_TESTS:
        function = _class_test(name)
    elif name == "translate":
        function = methodcaller(name, dict(rest))
    elif name in _OF_TEXTS:
        function = lambda text: _OF_TEXTS[name](text, *rest)  # noqa: E731
    else:
        function = methodcaller(name, *rest)

    def call(text: Any) -> Any:
        if type(text) is str or isinstance(text, str | bytes | list | tuple):
            return function(text)
        if not is_missing(text):
            raise TypeError("it is no text")
        if if_missing == "by type" and in_objects:
            raise ValueError(f"{_BY_TYPE}; fill it in")
        return text if if_missing is None else if_missing is True

    return call


def _casing(name: str) -> Callable[[str], str]:
    method, is_mixed = METHODS[name], name not in ("lower", "upper")

    def change(text: str) -> str:
        result: str = method(text)
        if not text.isascii() and (
            cased_by_arrow(text, name) != result
            or result.count("ς") > text.count("ς")
            or (is_mixed and (len(result) != len(text) or any(map(_is_oddly_cased, text))))
        ):
            raise ValueError(f"{_BY_TYPE}; respell it")
        return result

    return change


def _class_test(name: str) -> Callable[[str], bool]:
    method, by_arrow = getattr(str, name), _ARROWS_TESTS[name]

    def test(text: str) -> bool:
        result: bool = method(text)
        if not text.isascii() and by_arrow(text) != result:
            raise ValueError(f"{_BY_TYPE}; respell it")
        return result

    return test


def _has_own_case(letter: str) -> bool:
    """Whether Python gives it a case and Arrow does not, as for the raised a of ordinals."""
    is_cased = letter.islower() or letter.isupper()
    return is_cased and letter.swapcase() == letter and unicodedata.category(letter) not in ("Ll", "Lu")


def _is_oddly_cased(letter: str) -> bool:
    return _has_own_case(letter) or (len(letter.upper()) == 1 and letter.title() != letter.upper())


def _arrows_letters(text: str) -> str:
    return "".join([" " if _has_own_case(each) else each for each in text])


def _with_pattern(
    name: str, in_objects: bool, pattern: str, flags: int, by_arrow: bool, *rest: Any
) -> Callable[[str], Any]:
    """by_arrow: a column of pandas' usual type is matched by RE2, whose classes hold only ASCII."""
    use, usual = _OF_PATTERNS[name], re.compile(pattern, flags)
    counts_bytes = name == "count" and usual.match("")
    if not (by_arrow or counts_bytes or usual.flags & re.IGNORECASE):
        return lambda text: use(usual, text, *rest)
    narrow = (
        re.compile(pattern, flags & ~re.UNICODE | re.ASCII) if by_arrow and CLASSES.search(pattern) else usual
    )
    has_end, is_caseless = by_arrow and "$" in pattern.replace(r"\$", ""), bool(usual.flags & re.IGNORECASE)

    def match(text: str) -> Any:
        result = use(narrow, text, *rest)
        if text.isascii() and text.isprintable():
            return result
        # In RE2 a vertical tab is no space, and `$` is only the very end.
        others = [use(narrow, text.replace("\v", "\0"), *rest)] if by_arrow and "\v" in text else []
        others += [use(narrow, text[:-1] + "\r", *rest)] if has_end and text.endswith("\n") else []
        others += [use(usual, text, *rest)] if in_objects or (is_caseless and not pattern.isascii()) else []
        # Nor has i more than two cases there, and it counts an empty match at each byte.
        is_odd = (is_caseless and ("İ" in text or "\N{LATIN SMALL LETTER DOTLESS I}" in text)) or (
            counts_bytes and not text.isascii()
        )
        if (
            is_odd
            or any(each != result for each in others)
            or depends_on_type(text, "search", pattern, flags)
        ):
            raise ValueError(f"{_BY_TYPE}; respell it{', or give the column the type str' * in_objects}")
        return result

    return match


def _group(pattern: re.Pattern[str], text: str, number: int) -> Any:
    found = pattern.search(text)
    return found[number] if found and found[number] is not None else math.nan


def as_number(value: Any, kind: str) -> Any:
    """The number that a value is or spells.

    kind: "int" or "float" as in `astype`, or "raise" or "coerce" as in `pd.to_numeric`.
    """
    if not isinstance(value, str):
        return math.nan if kind != "int" and is_missing(value) else (int if kind == "int" else float)(value)
    if kind in ("int", "float"):
        return (int if kind == "int" else float)(value)
    try:
        number = float(value if value.isascii() and "_" not in value else "?") if value else math.nan
    except ValueError:
        if kind == "raise":
            raise
        return math.nan
    # Beyond these, pandas' own parser may round otherwise, and by the rest of the column.
    if sum(map(str.isdigit, value)) > 15 or ("e" in value.lower() and not 1e-7 < abs(number) < 1e22):
        raise ValueError("pandas may round it in two ways; write it with at most 15 digits")
    return number


def _as_text(value: Any) -> Any:
    if not (isinstance(value, str | list) or is_missing(value)):
        raise TypeError(f"expected a text, got {value!r:.40}")
    return value if isinstance(value, str | list) else math.nan


def _joined(*parts: Any) -> Any:
    """The texts, and then what stands before and after them."""
    *texts, before, after = parts
    try:
        return before + "".join(texts) + after
    except TypeError:
        if all(isinstance(each, str) or is_missing(each) for each in texts):
            return math.nan
        raise


# Each takes the values, missing or not, and then some JSON values.
_OF_ANY: dict[str, Callable[..., Any]] = {
    "copy": lambda value, _purpose: value,
    "fill": lambda value, fill: fill if type(value) is not str and is_missing(value) else value,
    "swap": lambda value, pairs: math.nan if (new := pairs.get(value, value)) is None else new,
    "str": lambda value: value if type(value) is str else math.nan if is_missing(value) else str(value),
    "number": as_number,
    "equal": lambda one, other: not (is_missing(one) or is_missing(other)) and one == other,
    "pack": lambda text: (_as_text(text),),
    "append": lambda texts, text: (*texts, _as_text(text)),
    "holds": lambda parts, part: part in set(parts),
    "concatenate": _joined,
}
# What Arrow makes of a text that is not ASCII.
_ARROWS_TESTS: dict[str, Callable[[str], bool]] = {
    "isdigit": lambda text: {*map(unicodedata.category, text)} <= {"Nd", "No"},
    "isnumeric": lambda text: {*map(unicodedata.category, text)} <= {"Nd", "Nl", "No"},
    "islower": lambda text: _arrows_letters(text).islower(),
    "isupper": lambda text: _arrows_letters(text).isupper(),
    "istitle": lambda text: _arrows_letters(text).istitle(),
}
# Any other method is Python's own.
_OF_TEXTS: dict[str, Callable[..., Any]] = {
    "get": METHODS["get"],
    "slice": METHODS["slice"],
    "len": len,
    "contains": lambda text, part: part in text,
    "join": lambda parts, glue: glue.join(parts),
    "normalize": lambda text, form: unicodedata.normalize(form, text),
    "startswith": lambda text, *starts: text.startswith(starts),
    "endswith": lambda text, *ends: text.endswith(ends),
}
_OF_PATTERNS: dict[str, Callable[..., Any]] = {
    "search": lambda pattern, text: pattern.search(text) is not None,
    "match": lambda pattern, text: pattern.match(text) is not None,
    "fullmatch": lambda pattern, text: pattern.fullmatch(text) is not None,
    "count": lambda pattern, text: len(pattern.findall(text)),
    "findall": re.Pattern.findall,
    "split": re.Pattern.split,
    "sub": lambda pattern, text, new, count: pattern.sub(new, text, count),
    "extract": _group,
}
