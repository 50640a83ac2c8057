"""The matrix that flows from converter to converter, with the types and layout that it has in Python."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from flatwood.errors import ModelError
from flatwood.frontends.column_types import AS_GIVEN, ColumnType, precision_of
from flatwood.frontends.conversion import Conversion
from flatwood.frontends.conversion.categories import CategoryBuilder
from flatwood.frontends.conversion.ranges import ValueRanges
from flatwood.frontends.conversion.schema import SchemaBuilder
from flatwood.ir import Builder, Output, Precision, Slots
from flatwood.ir.arrays import Ints
from flatwood.ir.linear import Sparsity
from flatwood.ir.precision import common_precision
from flatwood.ir.steps import Layout

FLOAT64_LIMIT = float(np.finfo(np.float64).max)
# The greatest float64 that is finite as a float32.
FLOAT32_LIMIT = math.nextafter(2.0**128 - 2.0**103, 0)


@dataclass(frozen=True, eq=False, repr=False)
class Matrix:
    """What a step or a model is given. Derive one from another, by its methods or by `replace`.

    slots: (n,) one for each column.
    origins: (n,) the input column behind each, which errors name.
    types: (n,) of ColumnType. They differ only in a table.
    sparse: when it is sparse. "input" means whenever the user's input is, so steps use `only=`.
        "always" means that a step made it sparse: a slot that holds 0 is then an entry that it lacks.
    container: what holds the values. "given" is whatever the user passes.
    names: (n,) the columns' names, if it is a table and they are known.
    stores_zeros: it is sparse, and some zeros in it may be stored entries.
    is_shared: models of several kinds read it.
    is_flat: it has one dimension, as a series does.
    """

    conversion: Conversion
    slots: Slots
    origins: Ints
    types: NDArray[Any]
    sparse: Sparsity = "input"
    container: Literal["given", "array", "pandas", "polars"] = "given"
    names: NDArray[Any] | None = None
    stores_zeros: bool = False
    is_shared: bool = False
    is_flat: bool = False

    @classmethod
    def given(cls, conversion: Conversion) -> Self:
        """Return the user's input itself."""
        inputs = conversion.builder.inputs[: conversion.schema.derived.n_given]
        return cls(conversion, inputs, inputs, np.full(len(inputs), AS_GIVEN))

    @property
    def builder(self) -> Builder:
        """Where the model's steps and scorers go."""
        return self.conversion.builder

    @property
    def schema(self) -> SchemaBuilder:
        """What the whole model asks of its input so far."""
        return self.conversion.schema

    @property
    def categories(self) -> CategoryBuilder:
        """The vocabularies of the whole model's input."""
        return self.conversion.categories

    @property
    def ranges(self) -> ValueRanges:
        """What is known of the values in each slot."""
        return self.conversion.ranges

    @property
    def is_in_place(self) -> bool:
        """Whether it has the input's container and columns, in their order, if perhaps with other values."""
        inputs = self.builder.inputs[: self.schema.derived.n_given]
        return self.container == "given" and np.array_equal(self.origins, inputs)

    @property
    def is_table(self) -> bool:
        """Whether a user's own step gets it as one of pandas' containers."""
        return self.container == "pandas" or (self.container == "given" and self.names is not None)

    @property
    def sparsity(self) -> Sparsity:
        """`sparse`, unless a part of the model has already refused sparse input."""
        return "never" if self.sparse == "input" and self.schema.absent is None else self.sparse

    @property
    def given_columns(self) -> Ints:
        """The columns that are still the user's own."""
        if not any(each.is_given for each in self._distinct_types()):
            return self.origins[:0]
        return self.origins[[each.is_given for each in self.types]]

    def _distinct_types(self) -> set[ColumnType]:
        """A block's million columns share one object, which is then hashed once."""
        return set(dict(zip(map(id, self.types), self.types, strict=True)).values())

    @property
    def common_type(self) -> ColumnType:
        """The type of an array that holds all the columns."""
        types = self._distinct_types()
        return ColumnType(
            common_precision([each.floats for each in types]),
            np.result_type(np.bool_, *{each.fixed for each in types}).name,
            frozenset(self.given_columns.tolist()).union(
                *(each.inputs for each in types if not each.is_given)
            ),
            frozenset().union(*(each.pool for each in types)),
            any(each.boxes_lists for each in types),
            frozenset().union(*(each.unwrapped for each in types)),
        )

    @property
    def precision(self) -> Precision:
        """When a step that asks for floats gets float32. It keeps that type only if NumPy holds it."""
        if self.container == "polars":
            return None
        is_array = self.container == "array" or (self.container == "pandas" and not len(self.given_columns))
        return self.common_type.passes("float32 as array" if is_array else "float32")

    @property
    def layouts(self) -> dict[Layout, Layout | None]:
        """The layouts that the matrix can have, each with the `only=` of a step for that layout alone."""
        if self.sparse == "input" and self.schema.absent is not None:
            return {"dense": "dense", "sparse": "sparse"}
        return {"sparse": None} if self.sparse == "always" else {"dense": None}

    def take(self, positions: Any) -> Self:
        """Select columns, by their positions or by a mask."""
        parts = {name: getattr(self, name)[positions] for name in ("slots", "origins", "types")}
        return replace(self, names=None if self.names is None else self.names[positions], **parts)

    def with_values(self, slots: Slots, column_type: ColumnType) -> Self:
        """Return an array of other values, one for each column of this one."""
        types = np.full(len(slots), column_type)
        return replace(self, slots=slots, types=types, container="array", names=None, is_flat=False)

    def with_scores(self, slots: Slots, column_type: ColumnType) -> Self:
        """Return a dense array of any number of values, each computed from whole rows of this one."""
        # Reading a score must not make a column that the model ignores count as used.
        origin = self.schema.is_used[self.origins].argmax()
        scores = self.take(np.full(len(slots), origin)).with_values(slots, column_type)
        return replace(scores, sparse="never", stores_zeros=False)

    def with_answer(self, output: Output) -> Self:
        """Return one of a model's answers for these rows, as an array in the answer's own type."""
        is_whole = output.labels or output.dtype.startswith("int")
        kind = ColumnType.of(np.int64) if is_whole else ColumnType(precision_of([output]))
        return self.with_scores(output.slots, kind)

    def as_array(self) -> Self:
        """Convert to an array, as scikit-learn's validation does."""
        return self.with_values(self.slots, self.common_type)

    def as_pandas_or_array(self) -> Self:
        """Leave a pandas table as it is, and make an array of anything else."""
        if self.container == "given":
            return self._retyped(pool=self.common_type.inputs)
        return self if self.container == "pandas" else self.as_array()

    def with_lists_boxed(self) -> Self:
        """Make an array of objects of a list of rows, and leave anything else as it is."""
        return self._retyped(boxes_lists=True) if self.container == "given" else self

    def unwrapped(self) -> Self:
        """Give pandas' nullable types their values' width, which validation does not keep."""
        return self._retyped(unwrapped=frozenset(self.given_columns.tolist()))

    def _retyped(self, **fields: Any) -> Self:
        changed = {each: replace(each, **fields) if each.is_given else each for each in set(self.types)}
        return replace(self, types=np.array([changed[each] for each in self.types], object))

    def as_plain_array(self) -> Self:
        """Convert to an array, as `np.asarray` does."""
        kind = (self.unwrapped() if len(self.slots) == 1 else self).common_type
        if self.container != "array" and len(kind.inputs) > 1:
            kind = kind.provided("numeric as array")
        return self.with_values(self.slots, kind)

    def beside(self, others: Sequence[Self]) -> Self:
        """Join these columns and those of the others, as a table in this one's layout."""
        blocks = [self, *others]
        parts: dict[str, Any] = {
            name: np.concatenate([getattr(block, name) for block in blocks])
            for name in ("slots", "origins", "types")
        }
        stores_zeros = any(block.stores_zeros for block in blocks)
        return replace(self, names=None, stores_zeros=stores_zeros, is_flat=False, **parts)

    def named(self, names: Iterable[str] | None) -> Self:
        """Take the names that a part was fitted with, if any. They may be the input's own."""
        if names is None:
            return self
        names = np.array(list(names), object)
        if self.is_in_place:
            self.schema.name_columns(names)
        return replace(self, names=names)

    def expect_width(self, count: int, estimator: Any) -> None:
        """Refuse an estimator that was fitted on another number of columns than it is given."""
        derived, seen = self.schema.derived, self
        if derived.steps:
            seen = replace(self, origins=np.array([*map(derived.source_of, self.origins.tolist())], np.int64))
        self.conversion.guesses.meet(seen, count, estimator)
        self.conversion.knows_width = True
        if count != len(self.slots):
            name = type(estimator).__name__
            raise ModelError(f"{name} was fitted on {count} columns but is given {len(self.slots)}; refit it")

    def want_absent(self, value: float | None) -> None:
        """Ask for the value of entries that the matrix lacks, if it is sparse when the input is."""
        if self.sparse == "input":
            self.schema.want_absent(value)

    def dense_only(self) -> Self:
        """Refuse sparse input, for a step that raises on a sparse matrix."""
        self.want_absent(None)
        return replace(self, sparse="never")

    def check(
        self, limit: float = FLOAT64_LIMIT, nan: Literal["allow", "dense", "refuse"] = "refuse"
    ) -> None:
        """Refuse what scikit-learn's validation does. With nan="dense", only a sparse matrix refuses NaN."""
        only = self.layouts.get("sparse") if nan == "dense" else None
        allow_nan = nan == "allow" or (nan == "dense" and "sparse" not in self.layouts)
        if not allow_nan:
            self.want_absent(0.0)
        self.ranges.require(self.slots, self.origins, limit, allow_nan, only)

    def refuse_between(self, low: Any, high: Any) -> None:
        """Refuse the values from `low` to `high`, each a number or one for each column."""
        marks = self.builder.apply("replace_between", self.slots, low, high, math.inf)
        self.builder.require(marks, self.origins, allow_nan=True, limit=FLOAT64_LIMIT)

    def numbers(self, integers: Literal["float32", "float64"] = "float64", use: bool = True) -> Slots:
        """Return the slots, for a step that computes with them.

        integers: the type that the step rounds an array of integers to.
        use: the step needs every column. If False, a later step may still drop some unread.
        """
        self.categories.read_numbers(self.slots, self.origins)
        self.schema.want_integers(integers)
        if use:
            self.schema.use(self.origins)
        return self.slots
