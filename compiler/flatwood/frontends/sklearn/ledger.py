"""What the parts of a composite model ask of its input, gathered into one schema."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.contract import Features
from flatwood.ir import Builder, Categories, Schema, Slots
from flatwood.ir.arrays import Ints
from flatwood.ir.schema import Category, FloatName
from flatwood.ir.steps import Layout

# The code of a label that no step knows. It is not NaN, which encoders and imputers treat apart.
UNKNOWN = -1.0

# What is known about the values in a slot: their greatest magnitude, and where they can be NaN.
RANGE = np.dtype([("largest", np.float64), ("dense", np.bool_), ("sparse", np.bool_)])
ANY_VALUE = np.array((math.inf, True, True), RANGE)


class Ledger:
    """One for each conversion. Columns are numbered as in the features that the conversion was given."""

    def __init__(self, builder: Builder, features: Features) -> None:
        self.builder = builder
        self.has_oracle = True
        self.texts: dict[float, str] = {}
        self._features = features
        self._names: tuple[str, ...] | None = None
        self._spaces_as_underscores = False
        self._absent: set[float | None] = set()
        self._integer_arrays: set[FloatName] = set()
        self._integer_columns: set[FloatName] = set()
        self._is_used = np.zeros(len(features.slots), bool)
        self._is_number = np.zeros(len(features.slots), bool)
        self._declared: dict[int, Categories] = {}
        self._vocabularies: dict[int, dict[Category, int]] = {}
        self._code_slots: set[int] = set()
        self._ranges = np.zeros(0, RANGE)

    def name_columns(self, names: Iterable[str] | None, spaces_as_underscores: bool = False) -> None:
        if names is not None and (self._names is None or self._spaces_as_underscores):
            self._names, self._spaces_as_underscores = tuple(map(str, names)), spaces_as_underscores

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
        self._is_used[columns] = True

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

    def codes(self, slot: int, column: int, labels: Iterable[Category]) -> list[float]:
        """The numbers that stand for labels in a slot. A column's vocabulary only ever grows."""
        if slot not in self._code_slots and not self.is_input(slot, column):
            raise self.conflict(column)
        vocabulary = self._vocabularies.setdefault(column, {})
        return [float(vocabulary.setdefault(label, len(vocabulary))) for label in labels]

    def declare(self, slot: int, column: int, categories: Categories) -> None:
        """Take over a part's own rule for a category column."""
        if not self.is_input(slot, column):
            if categories.kind == "numeric":
                return
            raise UnsupportedModelError(
                f"column {self._title(column)} is changed by an earlier step and then read as a native "
                f"category; pass it through unchanged, or encode it with scikit-learn alone"
            )
        known = self._declared.setdefault(column, categories)
        if known.kind == categories.kind == "numeric":
            self._declared[column] = replace(
                known, values=tuple({}.fromkeys(known.values + categories.values))
            )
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

    def schema(self) -> Schema:
        categories = dict(self._declared)
        for column, vocabulary in self._vocabularies.items():
            if column in categories:
                raise self.conflict(column)
            none = float(vocabulary.get(None, UNKNOWN))
            categories[column] = Categories("labelled", tuple(vocabulary), UNKNOWN, none)
        for column, rule in categories.items():
            if rule.kind != "numeric" and self._is_number[column]:
                raise self.conflict(column)
        if self._names or self._vocabularies:
            # A table's dropped columns may hold anything, such as names or dates.
            unused = np.flatnonzero(~self._is_used).tolist()
            categories.update(dict.fromkeys(unused, Categories("labelled", ())))
        return Schema(
            len(self._is_used),
            self._names,
            dict(sorted(categories.items())),
            self._spaces_as_underscores,
            integer_arrays=max(self._integer_arrays, default="float64"),
            integer_columns=max(self._integer_columns, default="float64"),
            absent=self.absent,
        )

    def _title(self, column: int) -> str:
        return repr(self._names[column]) if self._names else str(column)
