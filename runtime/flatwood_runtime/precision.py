"""Answers a model's questions about the types of its input, which `flatwood.ir.Group` defines."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from flatwood_runtime.description import list_groups

DType: TypeAlias = "np.dtype[Any]"
OBJECT = np.dtype(object)


def read_groups(listed: list[dict[str, Any]]) -> list[tuple[tuple[int, ...], Any, str]]:
    """(columns, test, beside) for each of the precision groups in a predictor's `info`."""
    return [
        (
            tuple(i for start, stop in group["columns"] for i in range(start, stop)),
            group["test"],
            group["beside"],
        )
        for group in listed
    ]


class PrecisionGroups:
    """Each method returns a mask in which bit i is set if the i-th group passes its test."""

    def __init__(self, schema: dict[str, Any]) -> None:
        self._groups = read_groups(list_groups(schema))
        self._scales, self._weighted = schema["scales_in_input_type"], schema.get("weighted")

    def of_array(self, dtype: DType) -> int:
        types = frozenset([dtype])
        return sum(
            _passes(test, beside, types, "array") << bit for bit, (_, test, beside) in enumerate(self._groups)
        )

    def of_table(
        self, columns: Sequence[Any], type_of: Callable[[Any], DType], library: str = "pandas"
    ) -> int:
        """`type_of` gives the type of the NumPy array that a column would become."""
        if self._weighted:
            from flatwood_runtime.weighted import check_table

            check_table(self._weighted, columns, type_of)
        mask = 0
        for bit, (members, test, beside) in enumerate(self._groups):
            group = map(columns.__getitem__, members)
            if test != "float32":
                types = frozenset(map(type_of, group))
            elif library == "pandas":
                types = frozenset([type_of(c) if type(c) is np.ndarray else OBJECT for c in group])
            else:
                continue
            if self._scales and test.startswith("float32") and _common_type(beside, types) == "float16":
                self.check_float16()
            mask |= _passes(test, beside, types, library) << bit
        return mask

    def check_float16(self) -> None:
        if self._scales:
            raise ValueError("this model's scalers would compute in float16; convert the input to float32")


@lru_cache
def _passes(test: str, beside: str, types: frozenset[DType], container: str) -> bool:
    common = _common_type(beside, types)
    if test == "numeric as array":
        has_booleans = any(dtype.kind == "b" for dtype in types)
        return common != "object" and not (container == "pandas" and has_booleans and len(types) > 1)
    if test.startswith("not "):
        return container != "polars" if test == "not polars" else np.dtype(bool) not in types
    if test.startswith("integer"):
        return "int" in common and (test == "integer" or container == "array")
    return common == "float32"


@lru_cache
def _common_type(beside: str, types: frozenset[DType]) -> str:
    return np.result_type(beside, *types).name if all(dtype.kind in "fiub" for dtype in types) else "object"
