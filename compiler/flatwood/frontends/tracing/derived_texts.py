"""The stand-in for `Series.str`, in a conversion that derives columns."""

import re
import warnings
from collections.abc import Callable, Sequence
from functools import partial, partialmethod, reduce
from typing import Any

from flatwood.frontends import derived
from flatwood.frontends.tracing import values
from flatwood.frontends.tracing.standin import FUNCTIONS, StandIn
from flatwood.frontends.tracing.trace import MIXES_ROWS, current, recorded, stop, unsupported
from flatwood.frontends.tracing.values import Value
from flatwood_runtime.text_methods import CLASSES, method_of

# These take the same arguments in pandas as in Python.
_PLAIN = {
    str: """capitalize casefold center join ljust lower lstrip normalize removeprefix removesuffix rjust
        rstrip strip swapcase title upper zfill""",
    int: "find len rfind",
    bool: "isalnum isalpha isascii isdecimal isdigit islower isnumeric isspace istitle isupper",
}
_KINDS = {name: kind for kind, names in _PLAIN.items() for name in names.split()}


class DerivedTexts:
    """Stands for `Series.str`, or for one text. Its methods are those of pandas."""

    def __init__(self, rows: StandIn) -> None:
        self._rows = rows
        current().given.conversion.guesses.has_met_texts = True

    @recorded
    def _derive(self, method: str, *arguments: Any, kind: type = str, na: Any = None) -> Any:
        if not all(isinstance(each, str | int | tuple | None) for each in arguments):
            unsupported(f"`{method}` with anything but a fixed text or number")
        if_missing = None if kind is not bool else bool(na) if na in (True, False) else self._if_missing()
        return self._rows._map(partial(_derived, method, if_missing, arguments, kind))

    def _if_missing(self) -> Any:
        """Return what a test makes of a missing text. From pandas 3 on, that is False in its usual type."""
        return bool(self._rows.ndim) and ("by type" if values.has_own_text_type() else "refused")

    def _matched(
        self, method: str, pattern: re.Pattern[str], ask: Callable[..., Any], *rest: Any, **options: Any
    ) -> Any:
        """ask: makes the same call of pandas, given `Series.str` and another pattern."""
        by_arrow = bool(self._rows.ndim) and is_matched_by_arrow(pattern.pattern, ask)
        if self._rows.ndim:
            require_common_syntax(pattern.pattern)
        by_re2 = by_arrow or (values.has_own_text_type() and not CLASSES.search(pattern.pattern))
        if by_re2 and method == "count" and re.search(r"(?<![\[\\])\^|\\[bBA]", pattern.pattern):
            stop("Arrow counts an anchored pattern anew after each match; write str.findall(...).str.len()")
        return self._derive(f"re.{method}", pattern.pattern, int(pattern.flags), by_arrow, *rest, **options)

    def _test(self, name: str, pat: Any, case: bool = True, flags: int = 0, na: Any = None) -> Any:
        def ask(texts: Any, other: str) -> Any:
            return getattr(texts, name)(_like(pat, other), case, flags)

        method = "search" if name == "contains" else name
        return self._matched(method, _compiled(pat, case, flags), ask, kind=bool, na=na)

    def contains(
        self, pat: Any, case: bool = True, flags: int = 0, na: Any = None, regex: bool = True
    ) -> Any:
        """As in pandas."""
        if not regex and case:
            return self._derive("contains", pat, kind=bool, na=na)
        return self._test("contains", pat if regex else re.escape(pat), case, flags * regex, na)

    def _has_end(self, name: str, pat: Any, na: Any = None) -> Any:
        return self._derive(name, *(pat if isinstance(pat, tuple) else [pat]), kind=bool, na=na)

    def count(self, pat: Any, flags: int = 0) -> Any:
        """As in pandas, or for one text as in Python."""
        if not self._rows.ndim:
            return self._derive("count", pat, kind=int)
        return self._matched(
            "count",
            _compiled(pat, True, flags),
            lambda texts, other: texts.count(_like(pat, other), flags),
            kind=int,
        )

    def replace(
        self, pat: Any, repl: Any, n: int = -1, case: Any = None, flags: int = 0, regex: bool = False
    ) -> Any:
        """As in pandas."""
        if not (regex or flags or case is False):
            return self._derive("replace", pat, repl, n)

        def ask(texts: Any, other: str) -> Any:
            return texts.replace(_like(pat, other), repl, n, case, flags, regex=True)

        pattern = _compiled(pat if regex else re.escape(pat), case is not False, flags)
        return self._matched("sub", pattern, ask, repl, max(n, 0))

    def findall(self, pat: Any, flags: int = 0) -> Any:
        """As in pandas."""
        return self._by_python("findall", re.compile(pat, flags))

    def extract(self, pat: Any, flags: int = 0, expand: bool = True) -> Any:
        """As in pandas."""
        pattern = re.compile(pat, flags)
        names = {number: name for name, number in pattern.groupindex.items()}
        groups = {
            names.get(at + 1, at): self._by_python("extract", pattern, at + 1) for at in range(pattern.groups)
        }
        return FUNCTIONS["pandas.DataFrame"](groups) if expand or len(groups) > 1 else groups.popitem()[1]

    def _by_python(self, method: str, pattern: re.Pattern[str], *rest: Any) -> Any:
        return self._derive(f"re.{method}", pattern.pattern, int(pattern.flags), False, *rest)

    def split(self, pat: Any = None, n: int = -1, *, expand: bool = False, regex: Any = None) -> Any:
        """As in pandas."""
        is_long = self._rows.ndim and pat is not None and (not isinstance(pat, str) or len(pat) > 1)
        if regex or (regex is None and is_long):
            parts = self._by_python("split", re.compile(pat), max(n or 0, 0))
        else:
            parts = self._derive("split", pat, n or -1)
        return Expanded(parts) if expand else parts

    def rsplit(self, pat: Any = None, n: int = -1, *, expand: bool = False) -> Any:
        """As in pandas."""
        parts = self._derive("rsplit", pat, n or -1)
        return Expanded(parts) if expand else parts

    def partition(self, sep: str = " ", expand: bool = True) -> Any:
        """As in pandas."""
        parts = self._derive("partition", sep)
        return Expanded(parts).first(3) if expand and parts.ndim else parts

    def _recode(self, name: str, encoding: str = "utf-8", errors: str = "strict") -> Any:
        return self._derive(name, encoding, errors)

    def translate(self, table: Any) -> Any:
        """As in pandas."""
        return self._derive("translate", *sorted(table.items()))

    def get_dummies(self, sep: str = "|") -> "Tags":
        """As in pandas, if the columns are then named with `reindex`."""
        return Tags(self._derive("split", sep, -1))

    def cat(self, others: Any, sep: str = "", na_rep: Any = None) -> Any:
        """As in pandas, with other columns."""
        if isinstance(others, StandIn):
            others = [others] if others.ndim == 1 else [each for _, each in others.items()]
        parts: list[Any] = [self._rows, *others]
        parts = parts if na_rep is None else [each.fillna(na_rep) for each in parts]
        return reduce(lambda text, more: text + sep + more, parts).rename(parts[0].name)

    def slice(self, start: Any = None, stop: Any = None, step: Any = None) -> Any:
        """As in pandas."""
        return self._derive("slice", start, stop, step)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return self.slice(key.start, key.stop, key.step)
        item = self._derive("get", key)
        if not item.ndim and item._map(values.isna):
            raise IndexError
        return item

    def __getattr__(self, name: str) -> Any:
        if name not in _KINDS:
            unsupported(f"`{name}` of texts")
        return partial(self._derive, name, kind=_KINDS[name])

    get, __len__ = __getitem__, partialmethod(_derive, "len", kind=int)
    encode, decode = partialmethod(_recode, "encode"), partialmethod(_recode, "decode")
    match, fullmatch = partialmethod(_test, "match"), partialmethod(_test, "fullmatch")
    startswith, endswith = partialmethod(_has_end, "startswith"), partialmethod(_has_end, "endswith")


class Expanded:
    """Stands for the table that `split` makes, whose width depends on the batch."""

    def __init__(self, parts: Any) -> None:
        self._parts = parts

    def first(self, count: int) -> Any:
        """Return the table of so many parts."""
        return self[[*range(count)]]

    def __getitem__(self, key: Any) -> Any:
        key = key[1] if isinstance(key, tuple) and key[0] == slice(None) else key
        if isinstance(key, list):
            return FUNCTIONS["pandas.DataFrame"]({at: self[at] for at in key})
        return self._parts.str[key].rename(key) if isinstance(key, int) and key >= 0 else self.whole

    def __getattr__(self, name: str) -> Any:
        if name not in ("iloc", "loc"):
            stop(f"the number of columns that `split` makes {MIXES_ROWS}, or take each part by its position")
        return self


class Tags:
    """Stands for the table that `str.get_dummies` makes, whose columns depend on the batch."""

    def __init__(self, parts: Any, prefix: str = "") -> None:
        self._parts, self._prefix = parts, prefix

    def add_prefix(self, prefix: str) -> "Tags":
        """As in pandas."""
        return Tags(self._parts, prefix + self._prefix)

    def reindex(self, *, columns: Sequence[str], fill_value: Any) -> Any:
        """As in pandas."""
        if fill_value != 0:
            unsupported("a fill_value but 0")
        tags = {name: name.removeprefix(self._prefix) for name in columns}
        found = {name: self._parts.str.contains(tag, na=False, regex=False) for name, tag in tags.items()}
        return FUNCTIONS["pandas.DataFrame"](found).astype(int)

    def __getattr__(self, name: str) -> Any:
        stop(f"making a column for each tag in the batch {MIXES_ROWS}, and then reindex(columns=...)")


def _derived(method: str, if_missing: Any, arguments: Sequence[Any], kind: type, value: Value) -> Value:
    if values.levels_of(value) is not None:
        found = values.tabulate(method_of(method, (None, *arguments), False), value)
    else:
        settled = False if if_missing == "refused" else if_missing
        found = derived.derive([value], method, settled, *arguments, kind=kind)
        if if_missing != "refused":
            return found
    if kind is not bool:
        return found
    found = values.isin(found, [True])
    if if_missing == "refused":
        return values.until_filled(value, found)
    return values.any_of([found, values.isna(value)]) if if_missing is True else found


def _compiled(pat: Any, case: bool, flags: int) -> re.Pattern[str]:
    return re.compile(pat, flags | re.IGNORECASE * (not case))


def _like(pat: Any, other: str) -> Any:
    """Return another pattern, compiled if this one is."""
    return re.compile(other, pat.flags) if isinstance(pat, re.Pattern) else other


def require_common_syntax(pattern: str) -> None:
    """Refuse a pattern that Python and RE2 both take, each in its own sense."""
    if values.has_own_text_type() and (found := re.search(r"\[:\^?[a-z]+:\]|(?<!\\)\{,\d*\}", pattern)):
        stop(f"what {found[0]} matches depends on the column's type; write such as [a-z] and {{0,2}}")


def is_matched_by_arrow(pattern: str, ask: Callable[[Any, str], Any]) -> bool:
    """Return whether pandas gives a pattern to RE2, which depends on its release and on the pattern's syntax.

    ask: makes the call, given `Series.str` and a pattern that has that syntax, and tells RE2 from Python.
    """
    import pandas as pd

    options = re.match(r"(\(\?[a-zA-Z]+\))*", pattern)[0]  # type: ignore[index]
    probe, text = (r"\x01\W", "\x01é") if CLASSES.search(pattern) else (r"\x01$", "\x01\n")
    probe = rf"{options}{probe}(?:{pattern.removeprefix(options)}){{0}}"
    with warnings.catch_warnings(action="ignore"):
        usual, objects = (ask(pd.Series([text], dtype=each).str, probe)[0] for each in (None, object))
    return bool(usual != objects)
