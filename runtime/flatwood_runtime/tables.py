"""Turns a table's columns into numbers, one at a time. The reader of each library's tables builds on it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np

from flatwood_runtime.categories import REFUSED, Encoder, is_missing
from flatwood_runtime.errors import InputError
from flatwood_runtime.headers import match_header
from flatwood_runtime.native import FLOAT32, FLOAT64, Array, Library, Rows
from flatwood_runtime.precision import PrecisionGroups
from flatwood_runtime.schema import Schema

if TYPE_CHECKING:
    from flatwood_runtime.dates import DateEncoder

# The type of a column that NumPy would hold as Python objects.
OBJECT = np.dtype(object)

# Writes one column of a library's table, as numbers, into (rows,) float64.
Filler: TypeAlias = Callable[["TableReader", int, Any, Array], None]

# A column with categories of its own: (codes, places, levels, null). Row i holds levels[places[i]], whose
# code is codes[places[i]]. At place -1 it holds `null`, whose code is the last.
Levels: TypeAlias = "tuple[Array, Array, Any, Any]"


class TableReader:
    """Makes rows of columns. `column` is a position among the model's inputs, and `out` is (rows,) float64.

    ignored: the columns that nothing reads.
    unseen: those of them whose type does not matter either.
    """

    def __init__(
        self,
        schema: Schema,
        library: Library,
        encoders: dict[int, Encoder],
        groups: PrecisionGroups,
        auditing: bool,
    ) -> None:
        self.schema, self.encoders, self.groups = schema, encoders, groups
        self._fill_plain, self._auditing = library.fill_plain, auditing
        self.rounds_integers = schema.casts.integer_columns == "float32"
        self._numeric_categories = {i for i, known in schema.categories.items() if known.kind == "numeric"}
        self.ignored = frozenset(schema.ignored)
        self.unseen = self.ignored - groups.columns
        if schema.texts:
            from flatwood_runtime.texts import take_texts

            self._take_texts = take_texts
        # Successive tables tend to be alike. Each memory is replaced whole, so threads may share it.
        self._last_match: tuple[object, list[Any] | None, Sequence[int]] = object(), None, ()
        self._last_levels: dict[int, tuple[object, Array]] = {}

    def match(self, header: Any, identity: object = None) -> Sequence[int]:
        """`match_header`, remembered from one table to the next.

        identity: if given, an object that only equal headers share.
        """
        last_identity, last_names, places = self._last_match
        if identity is None or identity is not last_identity:
            names = header if isinstance(header, list) else header.tolist()
            places = places if names == last_names else match_header(self.schema, names)
            self._last_match = identity, names, places
        return places

    def assemble(
        self, sources: list[Any], n_rows: int, fill: Filler | None = None, null: Any = None, groups: int = 0
    ) -> Rows:
        """Rows from the model's columns, in its order.

        sources: NumPy arrays, Levels, or columns that `fill` reads.
        null: the Python value that an Arrow null counts as, among texts.
        groups: their `float32_groups`.
        """
        for column in self.ignored:
            sources[column] = np.zeros(n_rows)
        texts = self._take_texts(self.schema, sources, n_rows) if self.schema.texts else None
        values = np.empty((len(sources), n_rows), FLOAT64)
        left: Iterable[int] = range(len(sources))
        if self._fill_plain:
            left = self._fill_plain(sources, self.encoders, null, self.rounds_integers, values)
        if left:
            self.fill_columns(left, sources, fill, values)
        return Rows(values.T, groups, texts=texts)

    def fill_columns(self, columns: Iterable[int], sources: Any, fill: Filler | None, values: Array) -> None:
        """Fill these lines of `values`, (columns, rows), from `sources`, which are as for `assemble`."""
        for column in columns:
            source = sources[column]
            if type(source) is tuple:
                self.fill_levels(column, source, values[column])
            elif fill is None or type(source) is np.ndarray:
                self.fill(column, source, values[column])
            else:
                fill(self, column, source, values[column])

    def levels(self, column: int, levels: Any, places: Array, null: Any) -> Levels | Array:
        """A column in which row i holds levels[places[i]], or `null` at place -1.

        levels: a new list, or an immutable index with `tolist`, which is encoded only once.
        """
        last = self._last_levels.get(column)
        if last is None or last[0] is not levels:
            if column not in self.encoders:
                self._check_own_codes(column, listed := _listed(levels))
                return np.fromiter([*listed, np.nan], object).take(places)
            last = self._last_levels[column] = levels, _codes_of(levels, null, self.encoders[column])
        return last[1], places, levels, null

    def numbers_in(self, X: Array) -> Array:
        """An array of objects or texts as float64, with no regard to categories."""
        self._check_objects(X)
        values = np.empty(X.shape, FLOAT64)
        try:
            values[:] = X
        except (ValueError, TypeError, OverflowError):
            for column in range(X.shape[1]):
                self._parse_numbers(column, X[:, column], values[:, column])
        return values

    def from_objects(self, X: Array, groups: int = 0) -> Rows:
        """Rows from an array of objects or texts, whose columns are the model's."""
        if len(X) == 1 and X.dtype.hasobject and not self.schema.texts:
            # Going column by column would cost a single row many calls. It still words every refusal.
            self._check_objects(X)
            row = X.tolist()[0]
            try:
                for column, encoder in self.encoders.items():
                    row[column] = encoder[row[column]]
                values = np.array(row, FLOAT64)
                if values.ndim == 1 and REFUSED not in row:
                    return Rows(values[None], groups)
            except (ValueError, TypeError, OverflowError):
                pass
        return self.assemble(list(X.T), len(X), groups=groups)

    def fill(
        self, column: int, values: Array, out: Array, missing: Array | None = None, null: Any = None
    ) -> None:
        """From a NumPy array of any type. Where `missing` is set, the value is `null` whatever it holds."""
        kind, encoder = values.dtype.kind, self.encoders.get(column)
        if kind == "M" and column in self.schema.dates:
            self.fill_dates(column, values, None, out, values.__getitem__)
            return
        if kind in "cmMV":
            raise self._error(f"holds {values.dtype}; convert it to real numbers", None, column)
        if encoder is not None:
            try:
                out[:] = encoder.of_numbers(values) if kind in "fiub" else encoder.of_values(values.tolist())
            except TypeError:
                out[:] = list(map(encoder.of_any, values.tolist()))
                if REFUSED in out:
                    self._refuse(column, out, values.item)
            if missing is not None:
                out[missing] = encoder[null]
            self.check_codes(
                column, out, lambda i: null if missing is not None and missing[i] else values.item(i)
            )
            return
        if kind in "fiub":
            out[:] = values.astype(FLOAT32) if self.rounds_integers and kind != "f" else values
        else:
            self._check_numeric_categories(column, values)
            self._parse_numbers(column, values, out)
        if missing is not None:
            out[missing] = np.nan

    def fill_dates(
        self, column: int, wall: Array, utc: Array | None, out: Array, value_at: Callable[[int], Any]
    ) -> None:
        """From datetime64: see `DateEncoder.of_dates`. `value_at` gives a row's value, for a message."""
        out[:] = cast("DateEncoder", self.encoders[column]).of_dates(wall, utc)
        self.check_codes(column, out, value_at)

    def fill_levels(self, column: int, source: Levels | Array, out: Array) -> None:
        """From what `levels` returns."""
        if not isinstance(source, tuple):
            return self.fill(column, source, out)
        codes, places, levels, null = source
        out[:] = codes.take(places)
        return self.check_codes(column, out, lambda row: [*_listed(levels), null][places[row]])

    def check_codes(self, column: int, codes: Array, value_at: Callable[[int], Any]) -> None:
        """Raise if any code is REFUSED. `value_at` gives a row's value, for the message."""
        if self.encoders[column].refuses and len(codes) and np.fmin.reduce(codes) == REFUSED:
            self._refuse(column, codes, value_at)

    def _check_own_codes(self, column: int, levels: list[Any]) -> None:
        """Where the source reads a table's codes and we read its values, the two must be the same."""
        if column in self.schema.tables.takes_own_codes and levels != list(range(len(levels))):
            problem = (
                "has a category type, but the model did not save that column's categories, and its library "
                "would read this table's own codes; pass the numbers that it was trained on, which for a "
                "category column are the codes, with NaN where one is missing"
            )
            raise self._error(problem, None, column)

    def _check_objects(self, X: Array) -> None:
        for column in sorted(self._numeric_categories):
            self._check_numeric_categories(column, X[:, column])

    def _check_numeric_categories(self, column: int, values: Array) -> None:
        """To an encoder, "3" is not 3, and a number cannot say so."""
        for row, value in enumerate(values.tolist() if column in self._numeric_categories else ()):
            if isinstance(value, str | bytes):
                raise self._error(
                    "expected a number, or NaN for a missing "
                    f"one, since this column's categories are numbers; got {value!r:.80}",
                    row,
                    column,
                )

    def _refuse(self, column: int, codes: Array, value_at: Callable[[int], Any]) -> None:
        if not self._auditing:
            row = int((codes == REFUSED).argmax())
            value = value_at(row)
            raise self._error(f"{value!r} {self.encoders[column].explain(value)}", row, column)

    def _parse_numbers(self, column: int, values: Array, out: Array) -> None:
        try:
            out[:] = values
        except (ValueError, TypeError, OverflowError):
            rules = (each[1:] for each in self.schema.casts.parsings if each.column == column)
            (words, coerces), numbers = next(rules, ({}, False)), []
            for row, given in enumerate(values.tolist()):
                value: Any = words.get(given, given) if type(given) is str else given
                try:
                    numbers.append(np.nan if is_missing(value) else float(value))
                except (ValueError, TypeError, OverflowError):
                    if not (coerces and isinstance(value, str)):
                        raise self._error(f"expected a number, got {value!r:.80}", row, column) from None
                    numbers.append(np.nan)
            out[:] = numbers

    def _error(self, problem: str, row: int | None, column: int) -> InputError:
        return InputError(problem, row, column, self.schema.name_of(column))


def _listed(levels: Any) -> list[Any]:
    return levels if isinstance(levels, list) else list(levels.tolist())


def _codes_of(levels: Any, null: Any, encoder: Encoder) -> Array:
    """pandas may keep its levels in Arrow, and then they need not become Python strings."""
    is_in_arrow = getattr(getattr(levels, "dtype", None), "storage", None) == "pyarrow"
    if is_in_arrow and encoder.takes_arrow((texts := levels.array.__arrow_array__()).type):
        codes = np.full(len(texts) + 1, encoder[null])
        encoder.of_arrow(texts, null, codes[:-1])
        return codes
    return encoder.of_levels([*_listed(levels), null])
