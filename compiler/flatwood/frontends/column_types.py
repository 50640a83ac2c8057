"""The dtype of a column inside a pipeline, which can depend on the types in the user's input."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from flatwood.ir import ALWAYS_FLOAT32, Output, Precision
from flatwood.ir.precision import common_precision, only_if
from flatwood_runtime.schema import Group, TypeTest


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
        """Return the type that is `dtype` whatever the input."""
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
        """Return when the type passes one of the tests for float32."""
        if self.floats is None or np.result_type(self.fixed, np.float32) != np.float32:
            return None
        if not self.inputs:
            return self.floats if self.fixed == "float32" else None
        return only_if(self.floats, self._group(test))

    def is_integer(self, test: TypeTest) -> Precision:
        """Return when the type is an integer that the user's values decide."""
        if self.floats is None or not self.inputs or np.dtype(self.fixed).kind not in "iub":
            return None
        return only_if(self.floats, self._group(test))

    def provided(self, test: TypeTest, beside: str = "bool") -> Self:
        """Return this type where its input columns pass the test, and float64 where they do not."""
        guards = [Group(tuple(sorted(self.inputs)), test, beside)] if self.inputs else []
        return replace(self, floats=only_if(self.floats, *guards))

    def times_float32(self) -> Self:
        """Return the type of a product with an array of float32."""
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


def precision_of(outputs: Sequence[Output]) -> Precision:
    """Return the precision of an array that holds all these outputs."""
    return common_precision([ALWAYS_FLOAT32 if o.dtype == "float32" else o.precision for o in outputs])
