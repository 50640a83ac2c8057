"""What the parts of a composite model ask of its input, gathered into one schema."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.catboost.columns import hash_of
from flatwood.frontends.contract import Features
from flatwood.ir import Builder, Categories, Schema, Slots
from flatwood.ir.arrays import Ints
from flatwood.ir.schema import Category, FloatName, Weighted
from flatwood.ir.steps import Layout

# The code of a label that no step knows. It is not NaN, which encoders and imputers treat apart.
UNKNOWN = -1.0
# The code of None in a column of 32-bit hashes.
NONE_AMONG_HASHES = 2.0**40

# What is known about the values in a slot: their greatest magnitude, and where they can be NaN.
RANGE = np.dtype([("largest", np.float64), ("dense", np.bool_), ("sparse", np.bool_)])
ANY_VALUE = np.array((math.inf, True, True), RANGE)


class Ledger:
    """One for each conversion. Columns are numbered as in the features that the conversion was given.

    hashed: the columns in which labels stand for their hashes, since CatBoost reads them after an imputer.
    wants_hashed: the columns that turn out to be such, and need another conversion.
    wants_objects, wants_none: as in `Schema`.
    """

    def __init__(self, builder: Builder, features: Features, hashed: Collection[int] = ()) -> None:
        self.hashed, self.wants_hashed = hashed, set[int]()
        self.builder = builder
        self.has_oracle = True
        self.texts: dict[float, Category] = {}
        self.weighted: list[Weighted] = []
        self.wants_objects, self.wants_none = set[int](), set[int]()
        self._features = features
        self._names: tuple[str, ...] | None = None
        self._spaces_as_underscores = False
        self._absent: set[float | None] = set()
        self._integer_arrays: set[FloatName] = set()
        self._integer_columns: set[FloatName] = set()
        self._is_used = np.zeros(len(features.slots), bool)
        self._is_number = np.zeros(len(features.slots), bool)
        self._declared: dict[int, Categories] = {}
        self._takes_own_codes = np.zeros(len(features.slots), bool)
        self._vocabularies: dict[int, dict[Category, float]] = {column: {} for column in hashed}
        self._knows_none: set[int] = set()
        self._code_slots: set[int] = set()
        self._value_slots: set[int] = set()
        self._ranges = np.zeros(0, RANGE)

    def name_columns(self, names: Iterable[str] | None, spaces_as_underscores: bool = False) -> None:
        if names is not None and (self._names is None or self._spaces_as_underscores):
            self._names, self._spaces_as_underscores = tuple(map(str, names)), spaces_as_underscores

    @property
    def has_names(self) -> bool:
        return self._names is not None

    def want_absent(self, value: float | None) -> None:
        """Ask for the value of entries that sparse input lacks. If parts disagree, such input is refused."""
        # Every NaN becomes the same object, which a set then holds once.
        self._absent.add(math.nan if value is not None and math.isnan(value) else value)

    @property
    def absent(self) -> float | None:
        return None if len(self._absent) > 1 else next(iter(self._absent), 0.0)

    def want_integers(self, in_arrays: FloatName, in_columns: FloatName = "float64") -> None:
        self._integer_arrays.add(in_arrays)
        self._integer_columns.add(in_columns)

    def use(self, columns: Ints) -> None:
        """Note that a step needs these columns' values. One that only hands them on does not."""
        self._is_used[columns] = True

    def expose_codes(self, columns: Ints) -> None:
        """Note that a library is given these columns of a table, and would read their own category codes."""
        self._takes_own_codes[columns] = True

    def is_input(self, slots: Any, columns: Any) -> Any:
        """Whether the slots are still the columns as they came in."""
        return self._features.slots[columns] == slots

    def read_numbers(self, slots: Slots, columns: Ints) -> None:
        """Note that a step computes with these slots."""
        self._is_number[columns[self.is_input(slots, columns)]] = True
        for column in columns[np.isin(slots, list(self._code_slots))]:
            raise self.conflict(column)

    def holds_codes(self, slot: int, column: int) -> bool:
        return slot in self._code_slots or (self.is_input(slot, column) and column in self._vocabularies)

    def pass_codes(self, slots: Slots) -> None:
        """Note that a step wrote vocabulary codes to these slots."""
        self._code_slots.update(slots.tolist())

    def pass_values(self, slots: Slots, sources: Slots, columns: Ints) -> None:
        """Note that a step copied the user's values to these slots, without making numbers of them."""
        are_given = self.is_input(sources, columns) | np.isin(sources, list(self._value_slots))
        self._value_slots.update(slots[are_given].tolist())

    def declare_numbers(self, slot: int, column: int, known: tuple[Category, ...]) -> None:
        """For an encoder of numbers."""
        if self.is_input(slot, column) or slot in self._value_slots:
            self.declare(int(self._features.slots[column]), column, Categories("numeric", known))

    def learn_none(self, column: int) -> None:
        """Note that a step took None as a value like any other."""
        self._knows_none.add(column)

    def codes(self, slot: int, column: int, labels: Sequence[Category]) -> list[float]:
        """The numbers that stand for labels in a slot. A column's vocabulary only ever grows."""
        if slot not in self._code_slots and not self.is_input(slot, column):
            raise self.conflict(column)
        vocabulary = self._vocabularies.setdefault(column, {})
        if column not in self.hashed:
            return [float(vocabulary.setdefault(label, len(vocabulary))) for label in labels]
        codes = [self._hash(column, label) for label in labels]
        vocabulary.update(zip(labels, codes, strict=True))
        return codes

    def declare(self, slot: int, column: int, categories: Categories) -> None:
        """Take over a part's own rule for a category column."""
        if column in self.hashed and (categories.kind != "hashed" or self.is_input(slot, column)):
            raise self.conflict(column)
        if not self.is_input(slot, column) and not (column in self.hashed and slot in self._code_slots):
            if categories.kind == "hashed" and column not in self.hashed:
                self.wants_hashed.add(column)
                return
            if categories.kind == "numeric":
                return
            raise self.refusal_of_change(column)
        known = self._declared.setdefault(column, categories)
        if known.kind == categories.kind == "numeric":
            values = tuple({}.fromkeys(known.values + categories.values))
            self._declared[column] = replace(known, values=values)
        elif (known.kind, known.values) != (categories.kind, categories.values):
            raise self.conflict(column)
        elif categories.unknown is None:
            self._declared[column] = categories
        elif known.unknown is not None and repr(known.unknown) != repr(categories.unknown):
            raise self.conflict(column)

    def ranges(self, slots: Slots) -> Any:
        """(k,) of RANGE."""
        if (lacking := slots.max(initial=-1) + 1 - len(self._ranges)) > 0:
            self._ranges = np.append(self._ranges, np.full(lacking, ANY_VALUE))
        return self._ranges[slots]

    def bound(self, slots: Slots, largest: Any, has_nan: Any = True, only: Layout | None = None) -> None:
        """Note what slots cannot hold, so that no later step checks them for it."""
        known = self.ranges(slots)
        known["largest"] = np.fmin(known["largest"], largest)
        for layout in [only] if only else ["dense", "sparse"]:
            known[layout] &= has_nan
        self._ranges[slots] = known

    def require(
        self, slots: Slots, columns: Ints, limit: float, allow_nan: bool, only: Layout | None
    ) -> None:
        """Refuse the values that no earlier step has ruled out. `only` limits the rule about NaN."""
        slots, first = np.unique(slots, return_index=True)
        inputs, known = self.inputs(columns[first]), self.ranges(slots)
        too_large = known["largest"] > limit
        has_nan = (known[only] if only else known["dense"] | known["sparse"]) & (not allow_nan)
        general = too_large if only else too_large | has_nan
        self.builder.require(slots[general], inputs[general], allow_nan=allow_nan or bool(only), limit=limit)
        if only:
            self.builder.require(slots[has_nan], inputs[has_nan], allow_nan=False, limit=math.inf, only=only)
        self.bound(slots, limit, allow_nan, only)

    def inputs(self, columns: Ints) -> Ints:
        return self._features.inputs[columns]

    def conflict(self, column: int) -> UnsupportedModelError:
        return UnsupportedModelError(
            f"parts of the model read column {self._title(column)} in different ways, as a number or as "
            f"different kinds of category; give each part its own copy of the column"
        )

    def refusal_of_change(self, column: int) -> UnsupportedModelError:
        return UnsupportedModelError(
            f"column {self._title(column)} is changed by an earlier step and then read as a native "
            f"category; pass it through unchanged or only imputed, or encode it with scikit-learn alone"
        )

    def schema(self) -> Schema:
        categories = dict(self._declared)
        for column, vocabulary in self._vocabularies.items():
            if not self._is_used[column]:
                continue
            none = float(vocabulary[None]) if column in self._knows_none else math.nan
            if column in self.hashed:
                hashes = _integers({*categories[column].values, *vocabulary.values()} - {NONE_AMONG_HASHES})
                categories[column] = Categories("hashed", hashes, none=none, imputed=True)
                continue
            if column in categories:
                raise self.conflict(column)
            categories[column] = Categories("labelled", tuple(vocabulary), UNKNOWN, none)
        for column, rule in categories.items():
            if rule.kind != "numeric" and self._is_number[column]:
                raise self.conflict(column)
        return Schema(
            len(self._is_used),
            self._names,
            dict(sorted(categories.items())),
            self._spaces_as_underscores,
            integer_arrays=max(self._integer_arrays, default="float64"),
            integer_columns=max(self._integer_columns, default="float64"),
            absent=self.absent,
            keeps_objects=True,
            ignored=np.flatnonzero(~self._is_used).tolist(),
            takes_own_codes=np.flatnonzero(self._takes_own_codes).tolist(),
            weighted=tuple(self.weighted),
            wants_objects=sorted(self.wants_objects | self.wants_none),
            wants_none=sorted(self.wants_none),
        )

    def _hash(self, column: int, label: Category) -> float:
        if label is None:
            return NONE_AMONG_HASHES
        if isinstance(label, float):
            raise UnsupportedModelError(
                f"column {self._title(column)} is imputed with {label!r}, and CatBoost takes no floats as "
                "categories; use a text or an integer"
            )
        text = label if isinstance(label, str) else str(int(label))
        code = hash_of(text)
        self.texts[code] = label
        return code

    def _title(self, column: int) -> str:
        return repr(self._names[column]) if self._names else str(column)


def _integers(values: Iterable[Any]) -> tuple[int, ...]:
    return tuple(sorted(map(int, values)))
