"""What all tables share: matching their columns to the model's, and turning each into numbers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from flatwood_runtime.categories import REFUSED, is_missing
from flatwood_runtime.native import FLOAT32, FLOAT64, Array, Library, Rows

if TYPE_CHECKING:
    from flatwood_runtime.inputs import Inputs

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
        self._groups = [
            [column for start, stop in runs for column in range(start, stop)]
            for runs in inputs.schema["precision_groups"]
        ]
        # Successive tables tend to be alike. Each memory is replaced whole, so threads may share it.
        self._last_match: tuple[object, list[Any] | None, Sequence[int]] = object(), None, ()
        self._last_levels: dict[int, tuple[object, Array, list[Any]]] = {}

    def match(self, header: Any, identity: object = None) -> Sequence[int]:
        """Where each of the model's columns is in a table with this header. A range if they are in place.

        identity: if given, an object that only equal headers share.
        """
        last_identity, last_names, places = self._last_match
        if identity is None or identity is not last_identity:
            names = header if isinstance(header, list) else header.tolist()
            places = places if names == last_names else self._match(names)
            self._last_match = identity, names, places
        return places

    def assemble(
        self, sources: list[Any], n_rows: int, fill: Filler | None = None, null: Any = None, groups: int = 0
    ) -> Rows:
        """Rows from the model's columns, in its order.

        sources: NumPy arrays, Levels, or columns that `fill` reads.
        null: the Python value that an Arrow null counts as, among texts.
        groups: see `float32_groups`.
        """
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

    def float32_groups(self, sources: list[Any]) -> int:
        """The mask of the precision groups whose columns are NumPy arrays with the common type float32."""
        mask = 0
        for bit, group in enumerate(self._groups):
            members = map(sources.__getitem__, group)
            common = _common_type(*{m.dtype if type(m) is np.ndarray else FLOAT64 for m in members})
            if common == "float16":
                self._inputs.check_float16()
            mask |= (common == "float32") << bit
        return mask

    def levels(self, column: int, levels: Any, places: Array, null: Any) -> Levels | Array:
        """A column in which row i holds levels[places[i]], or `null` at place -1.

        levels: a new list, or an immutable index with `tolist`, which is encoded only once.
        """
        last = self._last_levels.get(column)
        if last is None or last[0] is not levels:
            listed = [*(levels if isinstance(levels, list) else levels.tolist()), null]
            if column not in self.encoders:
                return np.fromiter(listed, object).take(places)
            last = self._last_levels[column] = levels, self.encoders[column].of_levels(listed), listed
        return last[1], places, last[2]

    def numbers_in(self, X: Array) -> Array:
        """An array of objects or texts as float64, with no regard to categories."""
        values = np.empty(X.shape, FLOAT64)
        try:
            values[:] = X
        except (ValueError, TypeError, OverflowError):
            for column in range(X.shape[1]):
                self._parse_numbers(column, X[:, column], values[:, column])
        return values

    def from_objects(self, X: Array) -> Rows:
        if len(X) == 1 and X.dtype.hasobject:
            # Going column by column would cost a single row many calls. It still words every refusal.
            row = X.tolist()[0]
            try:
                for column, encoder in self.encoders.items():
                    row[column] = encoder[row[column]]
                values = np.array(row, FLOAT64)
                if values.ndim == 1 and REFUSED not in row:
                    return Rows(values[None])
            except (ValueError, TypeError, OverflowError):
                pass
        return self.assemble(list(X.T), len(X))

    def from_mapping(self, table: Mapping[Any, Any]) -> Rows:
        """A dict of columns."""
        columns = [_as_column(values) for values in self._pick(table)]
        for column, values in enumerate(columns):
            if values.ndim != 1 or values.shape != columns[0].shape:
                raise ValueError(
                    f"expected columns of one length, got shape {values.shape} for "
                    f"{self._inputs.label(column)}; pass a dict that holds one row to predict_one"
                )
        return self.assemble(columns, len(columns[0]), groups=self.float32_groups(columns))

    def from_records(self, records: Sequence[Mapping[Any, Any]]) -> Rows:
        """Dicts that hold one row each."""
        cells = np.empty((len(records), self._inputs.width), object)
        for row, record in enumerate(records):
            try:
                cells[row] = np.fromiter(self._pick(record), object)
            except ValueError as error:
                raise ValueError(f"row {row}: {error}") from None
        return self.from_objects(cells)

    def fill(self, column: int, values: Array, out: Array, missing: Array | None = None) -> None:
        """From a NumPy array of any type. Where `missing` is set, the value is NaN whatever it holds."""
        kind, encoder = values.dtype.kind, self.encoders.get(column)
        if kind in "cmMV":
            raise ValueError(f"{self._inputs.label(column)} holds {values.dtype}; convert it to real numbers")
        if encoder is not None:
            try:
                out[:] = encoder.of_numbers(values) if kind in "fiub" else encoder.of_values(values.tolist())
            except TypeError:
                out[:] = [encoder[value] if value.__hash__ else REFUSED for value in values.tolist()]
                self._refuse(column, out, values.item)
            if missing is not None:
                out[missing] = encoder[np.nan]
            self.check_codes(column, out, values.item)
            return
        if kind in "fiub":
            out[:] = values.astype(FLOAT32) if self._rounds_integers and kind != "f" else values
        else:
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

    def _refuse(self, column: int, codes: Array, value_at: Callable[[int], Any]) -> None:
        if not self._inputs.auditing:
            row = int((codes == REFUSED).argmax())
            place, reason = self._inputs.label(column), self.encoders[column].refusal
            raise ValueError(f"row {row}, {place}: {value_at(row)!r} {reason}")

    def _parse_numbers(self, column: int, values: Array, out: Array) -> None:
        try:
            out[:] = values
        except (ValueError, TypeError, OverflowError):
            for row, value in enumerate(values.tolist()):
                try:
                    out[row] = np.nan if is_missing(value) else float(value)
                except (ValueError, TypeError, OverflowError):
                    place = self._inputs.label(column)
                    raise ValueError(f"row {row}, {place}: expected a number, got {value!r:.80}") from None

    def _pick(self, table: Mapping[Any, Any]) -> list[Any]:
        if self._inputs.names is None:
            raise ValueError("this model knows no column names, so it takes no dict; pass a list or an array")
        values = list(table.values())
        return [values[place] for place in self.match(list(table))]

    def _match(self, header: list[Any]) -> Sequence[int]:
        wanted, in_place = self._inputs.names, range(self._inputs.width)
        names = [str(name) for name in header]
        if self._inputs.schema["spaces_as_underscores"]:
            names = [name.replace(" ", "_") for name in names]
        if names == wanted:
            return in_place
        # Columns that are only numbered from 0 have no names, unless the model's are those numbers.
        if wanted is None or (header == list(range(len(header))) and not set(wanted) <= set(names)):
            self._inputs.check_shape((0, len(header)))
            return in_place
        last = {name: place for place, name in enumerate(names)}
        if absent := [name for name in wanted if name not in last]:
            more = f" and {len(absent) - 5} more" * (len(absent) > 5)
            listed = ", ".join(map(repr, absent[:5]))
            raise ValueError(f"the input lacks the column{'s' * (len(absent) > 1)} {listed}{more}")
        repeated = {name for place, name in enumerate(names) if last[name] != place}.intersection(wanted)
        if repeated:
            raise ValueError(f"the input has more than one column {min(repeated)!r}; drop or rename one")
        return [last[name] for name in wanted]


@lru_cache
def _common_type(*dtypes: np.dtype[Any]) -> str:
    return np.result_type(*dtypes).name if all(dtype.kind in "fiub" for dtype in dtypes) else "object"


def _as_column(values: Any) -> Array:
    if isinstance(values, list | tuple):
        return np.fromiter(values, object, len(values))
    if hasattr(values, "mask") and isinstance(values, np.ndarray):
        return np.where(np.ma.getmaskarray(values), np.nan, np.asarray(values, object))
    return np.asarray(values)
