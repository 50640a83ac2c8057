"""What all tables share: matching their columns to the model's, and turning each into numbers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from flatwood_runtime.categories import REFUSED, is_missing
from flatwood_runtime.inputs import Inputs, is_masked, library_of
from flatwood_runtime.native import FLOAT32, FLOAT64, Array, Library, Rows

# Writes one column of a library's table, as numbers, into (rows,) float64.
Filler: TypeAlias = Callable[["TableReader", int, Any, Array], None]

# A column with categories of its own: (codes, places, levels). Row i holds levels[places[i]], whose
# code is codes[places[i]]. The last level, at place -1, is the missing value.
Levels: TypeAlias = "tuple[Array, Array, list[Any]]"


class TableReader:
    """`column` is always a position among the model's inputs, and `out` is (rows,) float64."""

    def __init__(self, inputs: Inputs, library: Library) -> None:
        self._inputs, self._fill_plain = inputs, library.fill_plain
        self.encoders = inputs.encoders
        self._rounds_integers = inputs.schema["integer_columns"] == "float32"
        self.ignored, self.groups = frozenset(inputs.ignored), inputs.precision_groups
        # Even the type of these does not matter.
        self._unseen = self.ignored - self.groups.columns
        # Successive tables tend to be alike. Each memory is replaced whole, so threads may share it.
        self._last_match: tuple[object, list[Any] | None, Sequence[int]] = object(), None, ()
        self._last_levels: dict[int, tuple[object, Array, list[Any]]] = {}

    def match(self, header: Any, identity: object = None) -> Sequence[int]:
        """Where each of the model's columns is in a table with this header. A range if they are in place.

        An ignored column that the table lacks has the place of some other column.

        identity: if given, an object that only equal headers share.
        """
        last_identity, last_names, places = self._last_match
        if identity is None or identity is not last_identity:
            names = header if isinstance(header, list) else header.tolist()
            places = places if names == last_names else self._match(names)
            self._last_match = identity, names, places
        return places

    def in_order_of(self, header: list[Any], values: Array) -> Array:
        """Values for the model's columns, on axis 1, moved to those of a table. Its other columns get 0."""
        places = self.match(header)
        if places == range(len(header)):
            return values
        read = [column for column in range(len(places)) if column not in self.ignored]
        moved = np.zeros((len(values), len(header), *values.shape[2:]), values.dtype)
        moved[:, [places[column] for column in read]] = values[:, read]
        return moved

    def assemble(
        self, sources: list[Any], n_rows: int, fill: Filler | None = None, null: Any = None, groups: int = 0
    ) -> Rows:
        """Rows from the model's columns, in its order.

        sources: NumPy arrays, Levels, or columns that `fill` reads.
        null: the Python value that an Arrow null counts as, among texts.
        groups: the mask of the precision groups that pass.
        """
        for column in self.ignored:
            sources[column] = np.zeros(n_rows)
        values = np.empty((len(sources), n_rows), FLOAT64)
        for column in self._fill_plain(sources, self.encoders, null, self._rounds_integers, values):
            source = sources[column]
            if type(source) is tuple:
                self.fill_levels(column, source, values[column])
            elif fill is None or type(source) is np.ndarray:
                self.fill(column, source, values[column])
            else:
                fill(self, column, source, values[column])
        return Rows(values.T, groups)

    def levels(self, column: int, levels: Any, places: Array, null: Any) -> Levels | Array:
        """A column in which row i holds levels[places[i]], or `null` at place -1.

        levels: a new list, or an immutable index with `tolist`, which is encoded only once.
        """
        last = self._last_levels.get(column)
        if last is None or last[0] is not levels:
            listed = [*(levels if isinstance(levels, list) else levels.tolist()), null]
            if column not in self.encoders:
                self._check_own_codes(column, listed[:-1])
                return np.fromiter([*listed[:-1], np.nan], object).take(places)
            last = self._last_levels[column] = levels, self.encoders[column].of_levels(listed), listed
        return last[1], places, last[2]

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
        if len(X) == 1 and X.dtype.hasobject:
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

    def from_mapping(self, table: Mapping[Any, Any]) -> Rows:
        """A dict of columns."""
        columns = [_as_column(values, i in self.encoders) for i, values in enumerate(self._pick(table))]
        read = [column for column in range(len(columns)) if column not in self.ignored]
        for column in read:
            values = columns[column]
            if values.ndim != 1 or values.shape != columns[read[0]].shape:
                raise ValueError(
                    f"expected columns of one length, got shape {values.shape} for "
                    f"{self._inputs.label(column)}; pass a dict that holds one row to predict_one"
                )
        groups = self.groups.of_table(columns, _inferred_type)
        return self.assemble(columns, len(columns[read[0]]), groups=groups)

    def from_records(self, records: Sequence[Mapping[Any, Any]]) -> Rows:
        """Dicts that hold one row each."""
        cells = np.empty((len(records), self._inputs.width), object)
        for row, record in enumerate(records):
            try:
                cells[row] = np.fromiter(self._pick(record), object)
            except ValueError as error:
                raise ValueError(f"row {row}: {error}") from None
        groups = self.groups.of_table(list(cells.T), _inferred_type)
        for column in self.ignored - self._unseen:
            cells[:, column] = 0.0
        return self.from_objects(cells, groups)

    def fill(
        self, column: int, values: Array, out: Array, missing: Array | None = None, null: Any = None
    ) -> None:
        """From a NumPy array of any type. Where `missing` is set, the value is `null` whatever it holds."""
        kind, encoder = values.dtype.kind, self.encoders.get(column)
        if kind in "cmMV":
            raise ValueError(f"{self._inputs.label(column)} holds {values.dtype}; convert it to real numbers")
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
            out[:] = values.astype(FLOAT32) if self._rounds_integers and kind != "f" else values
        else:
            self._check_numeric_categories(column, values)
            self._parse_numbers(column, values, out)
        if missing is not None:
            out[missing] = np.nan

    def fill_levels(self, column: int, source: Levels | Array, out: Array) -> None:
        """From what `levels` returns."""
        if not isinstance(source, tuple):
            return self.fill(column, source, out)
        codes, places, levels = source
        out[:] = codes.take(places)
        return self.check_codes(column, out, lambda row: levels[places[row]])

    def check_codes(self, column: int, codes: Array, value_at: Callable[[int], Any]) -> None:
        if self.encoders[column].refuses and len(codes) and np.fmin.reduce(codes) == REFUSED:
            self._refuse(column, codes, value_at)

    def _check_own_codes(self, column: int, levels: list[Any]) -> None:
        """Where the source reads a table's codes and we read its values, the two must be the same."""
        runs = self._inputs.schema["takes_own_codes"]
        if any(start <= column < stop for start, stop in runs) and levels != list(range(len(levels))):
            raise ValueError(
                f"{self._inputs.label(column)} has a category type, but the model did not save that column's "
                "categories, and its library would read this table's own codes; pass the numbers that it "
                "was trained on, which for a category column are the codes, with NaN where one is missing"
            )

    def _check_objects(self, X: Array) -> None:
        for column in sorted(self._inputs.numeric_categories):
            self._check_numeric_categories(column, X[:, column])

    def _check_numeric_categories(self, column: int, values: Array) -> None:
        """To an encoder, "3" is not 3, and a number cannot say so."""
        for row, value in enumerate(values.tolist() if column in self._inputs.numeric_categories else ()):
            if isinstance(value, str | bytes):
                raise self._inputs.error(
                    "expected a number, or NaN for a missing "
                    f"one, since this column's categories are numbers; got {value!r:.80}",
                    row,
                    column,
                )

    def _refuse(self, column: int, codes: Array, value_at: Callable[[int], Any]) -> None:
        if not self._inputs.auditing:
            row = int((codes == REFUSED).argmax())
            value = value_at(row)
            raise self._inputs.error(f"{value!r} {self.encoders[column].explain(value)}", row, column)

    def _parse_numbers(self, column: int, values: Array, out: Array) -> None:
        try:
            out[:] = values
        except (ValueError, TypeError, OverflowError):
            for row, value in enumerate(values.tolist()):
                try:
                    out[row] = np.nan if is_missing(value) else float(value)
                except (ValueError, TypeError, OverflowError):
                    raise self._inputs.error(f"expected a number, got {value!r:.80}", row, column) from None

    def _pick(self, table: Mapping[Any, Any]) -> list[Any]:
        if self._inputs.names is None:
            raise ValueError("this model knows no column names, so it takes no dict; pass a list or an array")
        values = list(table.values())
        picked = [values[place] for place in self.match(list(table))]
        for column in self._unseen:
            picked[column] = 0.0
        return picked

    def _match(self, header: list[Any]) -> Sequence[int]:
        wanted, in_place = self._inputs.names, range(self._inputs.width)
        names = [str(name) for name in header]
        if wanted and header and isinstance(header[0], tuple) and not set(wanted).intersection(names):
            names = [" ".join(map(str, name)) for name in header]  # as XGBoost names a MultiIndex
        if self._inputs.schema["spaces_as_underscores"]:
            names = [name.replace(" ", "_") for name in names]
        if names == wanted:
            return in_place
        # Columns that are only numbered from 0 have no names, unless the model's are those numbers.
        needed = [name for column, name in enumerate(wanted or ()) if column not in self.ignored]
        if wanted is None or (header == list(range(len(header))) and not set(needed) <= set(names)):
            self._inputs.check_shape((0, len(header)))
            return in_place
        last = {name: place for place, name in enumerate(names)}
        if absent := [name for name in needed if name not in last]:
            more = f" and {len(absent) - 5} more" * (len(absent) > 5)
            listed = ", ".join(map(repr, absent[:5]))
            raise ValueError(f"the input lacks the column{'s' * (len(absent) > 1)} {listed}{more}")
        repeated = {name for place, name in enumerate(names) if last[name] != place}.intersection(needed)
        if repeated:
            raise ValueError(f"the input has more than one column {min(repeated)!r}; drop or rename one")
        return [last.get(name, last[needed[0]]) for name in wanted]


def _inferred_type(values: Array) -> np.dtype[Any]:
    """The type that pandas would give the column."""
    dtype: np.dtype[Any] = values.dtype
    kinds = set(map(type, values)) if dtype.hasobject else ()
    are_numbers = kinds and all(issubclass(kind, int | float | np.number | np.bool_) for kind in kinds)
    return np.result_type(*kinds) if are_numbers else dtype


def _as_column(values: Any, is_encoded: bool) -> Array:
    """One of a dict's columns. NumPy's own conversion would make NaN of a null, and floats of the rest."""
    if type(values) is list:
        return np.fromiter(values, object, len(values))
    library = None if type(values) is np.ndarray else library_of(type(values))
    if library == "pandas" and is_encoded and not isinstance(values.dtype, np.dtype):
        values = values.astype(object)
    elif library == "pyarrow" and (is_encoded or hasattr(values.type, "index_type")):
        values = values.to_pylist()
    elif library == "polars" and is_encoded:
        values = values.to_list()
    if isinstance(values, list | tuple):
        return np.fromiter(values, object, len(values))
    if is_masked(type(values)) and values.ndim == 1 and np.ma.is_masked(values):
        return np.fromiter(values.tolist(), object, len(values))
    return np.asarray(values)
