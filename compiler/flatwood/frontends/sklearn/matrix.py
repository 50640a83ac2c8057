"""The matrix that flows from step to step, with the types and layout that scikit-learn gives it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from flatwood.frontends.contract import Features
from flatwood.frontends.sklearn.ledger import Ledger
from flatwood.ir import ALWAYS_FLOAT32, Builder, Group, Precision, Slots
from flatwood.ir.arrays import Ints
from flatwood.ir.linear import Sparsity
from flatwood.ir.precision import TypeTest
from flatwood.ir.steps import Layout

FLOAT64_LIMIT = float(np.finfo(np.float64).max)
# The greatest float64 that is finite as a float32.
FLOAT32_LIMIT = math.nextafter(2.0**128 - 2.0**103, 0)


@dataclass(frozen=True)
class ColumnType:
    """A dtype that may depend on the input: the common type of `fixed` and of some input columns.

    floats: what must also hold for it not to be float64, such as the precision of a scaler's results.
    pool, boxes_lists, unwrapped: as in `Group`.
    """

    floats: Precision = ALWAYS_FLOAT32
    fixed: str = "float32"
    inputs: frozenset[int] = frozenset()
    pool: frozenset[int] = frozenset()
    boxes_lists: bool = False
    unwrapped: frozenset[int] = frozenset()

    @classmethod
    def of(cls, dtype: DTypeLike) -> Self:
        return cls(fixed=np.dtype(dtype).name)

    @property
    def is_given(self) -> bool:
        """Whether a column of this type is still the user's own."""
        return self.inputs == AS_GIVEN.inputs

    @property
    def precision(self) -> Precision:
        """When an array of this type is float32."""
        return self.passes("float32 as array")

    def passes(self, test: TypeTest) -> Precision:
        """When the type passes one of the tests for float32."""
        if self.floats is None or np.result_type(self.fixed, np.float32) != np.float32:
            return None
        if not self.inputs:
            return self.floats if self.fixed == "float32" else None
        return self.floats | {self._group(test)}

    def is_integer(self, test: TypeTest) -> Precision:
        """When the type is an integer that the user's values decide."""
        if self.floats is None or not self.inputs or np.dtype(self.fixed).kind not in "iub":
            return None
        return self.floats | {self._group(test)}

    def times_float32(self) -> Self:
        return replace(self, fixed=np.result_type(self.fixed, np.float32).name)

    def _group(self, test: TypeTest) -> Group:
        """Fields that cannot change the answer stay unset, so that equal questions share a group."""
        is_pooled = bool(self.pool if test == "float32" else self.pool - self.inputs)
        pool = tuple(sorted(self.pool | self.inputs)) if is_pooled else ()
        boxes_lists = self.boxes_lists and (is_pooled or test != "float32")
        unwrapped = tuple(sorted(self.unwrapped & self.inputs))
        return Group(tuple(sorted(self.inputs)), test, self.fixed, pool, boxes_lists, unwrapped)


# The type of a column that is still as the user gave it.
AS_GIVEN = ColumnType(fixed="bool", inputs=frozenset({-1}))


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
    container: what holds the values. "given" is whatever the user passes.
    is_shared: models of several kinds read it.
    is_given: the matrix is the one that the conversion was given.
    stores_zeros: it is sparse, and some zeros in it may be stored entries.
    """

    ledger: Ledger
    slots: Slots
    columns: Ints
    types: NDArray[Any]
    sparse: Sparsity
    container: Literal["given", "array", "pandas", "polars"] = "given"
    is_given: bool = False
    stores_zeros: bool = False
    is_shared: bool = False

    @classmethod
    def given(cls, ledger: Ledger, features: Features) -> Self:
        count = len(features.slots)
        types = np.full(count, AS_GIVEN if features.is_raw else ColumnType(features.precision))
        return cls(ledger, features.slots, np.arange(count), types, features.sparse, is_given=True)

    @property
    def builder(self) -> Builder:
        return self.ledger.builder

    @property
    def given_columns(self) -> Ints:
        """The columns that are still the user's own."""
        return self.columns[[each.is_given for each in self.types]]

    @property
    def common_type(self) -> ColumnType:
        types = set(self.types)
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
        if self.sparse == "input" and self.ledger.absent is not None:
            return {"dense": "dense", "sparse": "sparse"}
        return {"sparse": None} if self.sparse == "always" else {"dense": None}

    def take(self, positions: Any) -> Self:
        parts = {name: getattr(self, name)[positions] for name in ("slots", "columns", "types")}
        return replace(self, is_given=False, **parts)

    def with_values(self, slots: Slots, column_type: ColumnType) -> Self:
        """An array of other values, one for each column of this one."""
        types = np.full(len(slots), column_type)
        return replace(self, slots=slots, types=types, container="array", is_given=False)

    def as_array(self) -> Self:
        return self.with_values(self.slots, self.common_type)

    def as_pandas_or_array(self) -> Self:
        """For a step that leaves a pandas table as it is, and makes an array of anything else."""
        if self.container == "given":
            return self._retyped(pool=self.common_type.inputs)
        return self if self.container == "pandas" else self.as_array()

    def with_lists_boxed(self) -> Self:
        """For a step that makes an array of objects of a list of rows."""
        return self._retyped(boxes_lists=True) if self.container == "given" else self

    def unwrapped(self) -> Self:
        """For a conversion that keeps the width of pandas' nullable types, as validation does not."""
        return self._retyped(unwrapped=frozenset(self.given_columns.tolist()))

    def _retyped(self, **fields: Any) -> Self:
        changed = {each: replace(each, **fields) if each.is_given else each for each in set(self.types)}
        return replace(self, types=np.array([changed[each] for each in self.types], object))

    def as_plain_array(self) -> Self:
        """As `np.asarray` converts it, where `as_array` is scikit-learn's validation."""
        kind = (self.unwrapped() if len(self.slots) == 1 else self).common_type
        if self.container != "array" and len(kind.inputs) > 1 and kind.floats is not None:
            guard = Group(tuple(sorted(kind.inputs)), "numeric as array")
            kind = replace(kind, floats=kind.floats | {guard})
        return self.with_values(self.slots, kind)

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
