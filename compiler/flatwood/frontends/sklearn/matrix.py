"""The matrix that flows from step to step, with the types and layout that scikit-learn gives it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from flatwood.frontends.contract import Features
from flatwood.frontends.sklearn.ledger import Ledger
from flatwood.ir import ALWAYS_FLOAT32, Builder, Precision, Slots
from flatwood.ir.arrays import Ints
from flatwood.ir.steps import Layout

FLOAT64_LIMIT = float(np.finfo(np.float64).max)
# The greatest float64 that is finite as a float32.
FLOAT32_LIMIT = math.nextafter(2.0**128 - 2.0**103, 0)


@dataclass(frozen=True)
class ColumnType:
    """As much of a dtype as decides whether a later step computes in float32.

    floats: the precision of the computed values in it, or ALWAYS_FLOAT32 if there are none.
    has_floats: there are some. Without them, it is a small integer type that float32 absorbs...
    inputs: ...or the common type of these input columns.
    """

    floats: Precision = ALWAYS_FLOAT32
    has_floats: bool = True
    inputs: frozenset[int] = frozenset()

    @classmethod
    def of(cls, dtype: DTypeLike) -> Self:
        if np.result_type(dtype, np.float32) != np.float32:
            return cls(None)
        return cls(has_floats=np.dtype(dtype) == np.float32)

    @property
    def precision(self) -> Precision:
        if self.floats is None or not self.inputs:
            return self.floats if self.has_floats else None
        # Small integer inputs are float32 only beside a float32 column, so they join such a group.
        return self.floats | {tuple(sorted(self.inputs.union(min(self.floats, default=()))))}


# The type of a column that is still as the user gave it.
AS_GIVEN = ColumnType(has_floats=False, inputs=frozenset({-1}))


def common_precision(precisions: Sequence[Precision]) -> Precision:
    """The precision of an array that holds values of all these."""
    known = [precision for precision in precisions if precision is not None]
    return frozenset().union(*known) if len(known) == len(precisions) else None


@dataclass(frozen=True, eq=False)
class Matrix:
    """
    slots: (n,).
    columns: (n,) the ledger's column behind each.
    types: (n,) of ColumnType. They differ only in a table.
    sparse: as in `Features`.
    is_given: the matrix is the one that the conversion was given.
    stores_zeros: it is sparse, and some zeros in it may be stored entries.
    """

    ledger: Ledger
    slots: Slots
    columns: Ints
    types: NDArray[Any]
    sparse: Literal["never", "always", "input"]
    is_given: bool = False
    stores_zeros: bool = False

    @classmethod
    def given(cls, ledger: Ledger, features: Features) -> Self:
        count = len(features.slots)
        types = np.full(count, AS_GIVEN if features.is_raw else ColumnType(features.precision))
        return cls(ledger, features.slots, np.arange(count), types, features.sparse, is_given=True)

    @property
    def builder(self) -> Builder:
        return self.ledger.builder

    @property
    def common_type(self) -> ColumnType:
        computed = set(self.types) - {AS_GIVEN}
        inputs = frozenset(self.columns[self.types == AS_GIVEN].tolist())
        return ColumnType(
            common_precision([each.floats for each in computed]),
            any(each.has_floats for each in computed),
            inputs.union(*(each.inputs for each in computed)),
        )

    @property
    def precision(self) -> Precision:
        return self.common_type.precision

    @property
    def layouts(self) -> dict[Layout, Layout | None]:
        """The layouts that the matrix can have, each with the `only=` of a step for that layout alone."""
        if self.sparse == "input" and self.ledger.absent is not None:
            return {"dense": "dense", "sparse": "sparse"}
        return {"sparse": None} if self.sparse == "always" else {"dense": None}

    def take(self, positions: Any) -> Self:
        parts = {name: getattr(self, name)[positions] for name in ("slots", "columns", "types")}
        return replace(self, is_given=False, **parts)

    def with_values(self, slots: Slots, column_type: ColumnType) -> Self:
        """An array of other values, one for each column of this one."""
        return replace(self, slots=slots, types=np.full(len(slots), column_type), is_given=False)

    def as_array(self) -> Self:
        return self.with_values(self.slots, self.common_type)

    def beside(self, others: Sequence[Self]) -> Self:
        """These columns and then those of the others, as a table in this one's layout."""
        blocks = [self, *others]
        parts: dict[str, Any] = {
            name: np.concatenate([getattr(block, name) for block in blocks])
            for name in ("slots", "columns", "types")
        }
        return replace(self, is_given=False, stores_zeros=any(b.stores_zeros for b in blocks), **parts)

    def want_absent(self, value: float | None) -> None:
        if self.sparse == "input":
            self.ledger.want_absent(value)

    def dense_only(self) -> Self:
        """For a step that raises on a sparse matrix."""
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
        self.ledger.require(self.slots, self.columns, limit, allow_nan, only)

    def numbers(self, integers: Literal["float32", "float64"] = "float64") -> Slots:
        """The slots, for a step that computes with them, and rounds an array of integers as given."""
        self.ledger.read_numbers(self.slots, self.columns)
        self.ledger.want_integers(integers)
        return self.slots
