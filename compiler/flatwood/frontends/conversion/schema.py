"""Gathers what the parts of a model ask of its input into one schema."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.conversion.derivations import Derivations
from flatwood.frontends.conversion.guesses import Guesses
from flatwood.ir import Categories, Schema
from flatwood.ir.arrays import Ints
from flatwood_runtime.schema import Casts, Dates, FloatName, Parsing, Records, TableRules, Weighted


class SchemaBuilder:
    """The fields of a `Schema`, which each part of the model may add to.

    is_used: (n_inputs,) the columns whose values some part needs.
    texts, text, records, dates: as in `Schema`.
    derived: the inputs that the runtime computes from the others.
    date_slots: those that hold dates or spans of time, each with what `frontends.dates` knows of it.
    printed: as in `Casts`.
    integer_steps, integer_slots: as in `Casts`, and by slot the operand that stands for it there.
    parsings, parsed: by column, its `Parsing`, and the slot that holds the numbers which that gives.
    filled: the slots that hold an input column with a number in its gaps.
    gap_tests: by slot, how many of its readers only ask whether it is missing.
    swapped: by column that is taken for numbers, the texts that `replace` would change into texts, and those.
    dummies, compared, tested: as in `TableRules`.
    keeps_na: by the key of a computed value, the input columns whose `pd.NA` it would hand on.
    object_columns: as in `Oracle`. They are no part of the schema.
    as_categories: nor are these, which give a column pandas' category type in a way that its step takes.
    """

    def __init__(self, n_inputs: int, guesses: Guesses) -> None:
        self.n_inputs, self.derived = n_inputs, Derivations(n_inputs, guesses)
        self.names: tuple[str, ...] | None = None
        self.is_used = np.zeros(n_inputs, bool)
        self.weighted: list[Weighted] = []
        self.integer_steps: list[tuple[Any, ...]] = []
        self.integer_slots: dict[int, dict[str, int]] = {}
        self.tested: set[int] = set()
        self.printed: set[int] = set()
        self.parsings: dict[int, Parsing] = {}
        self.parsed: dict[int, int] = {}
        self.filled: set[int] = set()
        self.gap_tests = Counter[int]()
        self.swapped: dict[int, set[str]] = {}
        self.dummies: set[str] = set()
        self.compared: set[int] = set()
        self.keeps_na: dict[Any, set[int]] = {}
        self.object_columns: dict[int, float | None] = {}
        self.as_categories: dict[int, Callable[[Any], Any]] = {}
        self.texts: dict[int, tuple[str, ...]] = {}
        self.text: dict[str, Any] | None = None
        self.records: Records | None = None
        self.dates: dict[int, Dates] = {}
        self.date_slots: dict[int, Any] = {}
        self._spaces_as_underscores = False
        self._absent: set[float | None] = set()
        self._integer_arrays: set[FloatName] = set()
        self._integer_columns: set[FloatName] = set()
        self._takes_own_codes = np.zeros(n_inputs, bool)

    def name_columns(self, names: Iterable[str] | None, spaces_as_underscores: bool = False) -> None:
        """Take these names, unless an earlier part knew them as the user spells them."""
        if names is not None and (self.names is None or self._spaces_as_underscores):
            derived = (f"<derived_{column}>" for column in range(self.derived.n_given, self.n_inputs))
            self.names, self._spaces_as_underscores = (*map(str, names), *derived), spaces_as_underscores

    def title(self, column: int) -> str:
        """Return what a message calls the column."""
        column = self.derived.source_of(column)
        return repr(self.names[column]) if self.names else str(column)

    def want_absent(self, value: float | None) -> None:
        """Ask for the value of entries that sparse input lacks. If parts disagree, such input is refused."""
        # Every NaN becomes the same object, which a set then holds once.
        self._absent.add(math.nan if value is not None and math.isnan(value) else value)

    @property
    def absent(self) -> float | None:
        """The value of an entry that sparse input lacks, or None if such input is refused."""
        return None if len(self._absent) > 1 else next(iter(self._absent), 0.0)

    def want_integers(self, in_arrays: FloatName, in_columns: FloatName = "float64") -> None:
        """Ask for the types that integers are rounded to. The widest that any part asks for counts."""
        self._integer_arrays.add(in_arrays)
        self._integer_columns.add(in_columns)

    def use(self, columns: Ints) -> None:
        """Note that a step needs these columns' values. One that only hands them on does not."""
        self.is_used[columns] = True

    def read_texts(self, column: int, rule: tuple[str, ...]) -> None:
        """Note that a column holds texts, with its rule as in `Schema.texts`."""
        if self.texts.setdefault(column, rule) != rule:
            raise UnsupportedModelError(
                f"the vectorizers of column {self.title(column)} differ in `encoding`, in `decode_error` or "
                "in what is filled in for a missing text; give them the same"
            )
        self.is_used[column] = True
        self.want_absent(None)

    def read_dates(self, column: int, **fields: Any) -> None:
        """Note that a column holds dates, and set those of the fields of `Dates` that are given as true."""
        rule = self.dates.get(column, Dates())
        self.dates[column] = rule._replace(**{name: value for name, value in fields.items() if value})
        self.date_slots.setdefault(column, None)
        self.is_used[column] = True
        self.want_absent(None)

    def refuse_dates(self, slots: Ints, columns: Ints) -> None:
        """Refuse dates in slots that a step reads as numbers or as categories."""
        for column in columns[np.isin(slots, list(self.date_slots))] if self.date_slots else ():
            raise UnsupportedModelError(
                f"the dates of column {self.title(column)} are read as numbers or categories; drop the "
                "column once its parts are taken, and subtract a fixed date to get a count of days or seconds"
            )

    def expose_codes(self, columns: Ints) -> None:
        """Note that a library is given these columns of a table, and would read their own category codes."""
        self._takes_own_codes[columns] = True

    def finish(self, categories: Mapping[int, Categories]) -> Schema:
        """Return the schema, with these category columns."""
        if self.records and self.absent is None:
            raise UnsupportedModelError(
                "the parts after the DictVectorizer disagree on what an absent key stands for; "
                "refit it with sparse=False"
            )
        for column in sorted(self.derived.steps.keys() & categories.keys()):
            if categories[column].kind == "numeric" and not categories[column].values:
                raise UnsupportedModelError(
                    f"the booster has not saved the categories that come of column {self.title(column)}; "
                    "put an OrdinalEncoder before it"
                )
        in_arrays: FloatName = max(self._integer_arrays, default="float64")
        in_columns: FloatName = max(self._integer_columns, default="float64")
        casts = Casts(in_arrays, in_columns, True, tuple(self.weighted), tuple(self.integer_steps))
        return Schema(
            self.n_inputs,
            self.names,
            categories,
            ignored=np.flatnonzero(~self.is_used).tolist(),
            absent=self.absent,
            texts=dict(sorted(self.texts.items())),
            text=self.text,
            records=self.records,
            derived=self.derived.finish(self.is_used.tolist()),
            dates=dict(sorted(self.dates.items())),
            casts=casts._replace(printed=sorted(self.printed)),
            tables=TableRules(
                self._spaces_as_underscores,
                np.flatnonzero(self._takes_own_codes).tolist(),
                dummies=sorted(self.dummies.difference(self.names or ())),
                compared=sorted(self.compared),
                tested=sorted(self.tested),
            ),
        )
