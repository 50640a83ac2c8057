"""Answers a model's questions about the types of its input, which `flatwood.ir.Group` defines."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from flatwood_runtime.description import list_groups, read_runs

DType: TypeAlias = "np.dtype[Any]"
OBJECT = np.dtype(object)


class Group(NamedTuple):
    """A `flatwood.ir.Group`."""

    columns: tuple[int, ...]
    test: Any
    beside: str
    pool: tuple[int, ...]
    boxes_lists: bool
    parts: tuple[Any, ...]


def read_groups(listed: list[dict[str, Any]]) -> list[Group]:
    """The precision groups in a predictor's `info`."""
    return [
        Group(
            read_runs(group["columns"]),
            group["test"],
            group["beside"],
            read_runs(group.get("pool", ())),
            group.get("boxes_lists", False),
            tuple(read_groups(group.get("parts", []))),
        )
        for group in listed
    ]


class PrecisionGroups:
    """Each method returns a mask in which bit i is set if the i-th group passes its test.

    columns: those whose types matter.
    """

    def __init__(self, schema: dict[str, Any]) -> None:
        self._groups, self._names = read_groups(list_groups(schema)), schema["names"]
        self._scales, self._weighted = schema["scales_in_input_type"], schema.get("weighted")
        self.columns = frozenset(column for group in self._groups for column in group.columns)

    def of_array(self, dtype: DType, container: str = "array") -> int:
        """container: "array"; "list" for rows; or "buffer" for anything else that has no `dtype`."""
        types = frozenset([dtype])
        return sum(self._passes(group, types, container) << bit for bit, group in enumerate(self._groups))

    def of_table(
        self, columns: Sequence[Any], type_of: Callable[[Any], DType], library: str = "pandas"
    ) -> int:
        """`type_of` gives the type of the NumPy array that a column would become."""
        if self._weighted:
            from flatwood_runtime.weighted import check_table

            check_table(self._weighted, columns, type_of)

        def passes(group: Group) -> bool:
            if group.parts:
                return self._agree(group.parts, list(map(passes, group.parts)))
            members = map(columns.__getitem__, (library != "pandas" and group.pool) or group.columns)
            if group.test == "float32" and library == "pandas":
                types = frozenset([type_of(c) if type(c) is np.ndarray else OBJECT for c in members])
            elif group.test == "float32" and not group.pool:
                return False
            else:
                types = frozenset(map(type_of, members))
            return self._passes(group, types, library)

        mask = 0
        for bit, group in enumerate(self._groups):
            mask |= passes(group) << bit
        return mask

    def check_float16(self) -> None:
        if self._scales:
            raise ValueError("this model's scalers would compute in float16; convert the input to float32")

    def _passes(self, group: Group, types: frozenset[DType], container: str) -> bool:
        is_lost = group.test == "float32" and not group.pool and container in ("list", "buffer")
        if is_lost or (group.boxes_lists and container == "list"):
            return False
        if group.test.startswith("float32") and _common_type(group.beside, types) == "float16":
            self.check_float16()
        return _passes(group.test, group.beside, types, container)

    def _agree(self, parts: Sequence[Group], results: list[bool]) -> bool:
        """The one result of groups that share a bit."""
        if len(set(results)) > 1:
            columns = (parts[results.index(result)].columns[0] for result in (True, False))
            first, second = (repr(self._names[i] if self._names else i) for i in columns)
            raise ValueError(
                f"this model has over 64 scalers, and cannot compute in one type for column {first} and "
                f"another for column {second}; convert all the columns of numbers to float64"
            )
        return results[0]


@lru_cache
def _passes(test: str, beside: str, types: frozenset[DType], container: str) -> bool:
    common = _common_type(beside, types)
    if test == "numeric as array":
        has_booleans = any(dtype.kind == "b" for dtype in types)
        return common != "object" and not (container == "pandas" and has_booleans and len(types) > 1)
    if test.startswith("not "):
        return container != "polars" if test == "not polars" else np.dtype(bool) not in types
    if test.startswith("integer"):
        return "int" in common and (test == "integer" or container in ("array", "list", "buffer"))
    return common == "float32"


@lru_cache
def _common_type(beside: str, types: frozenset[DType]) -> str:
    return np.result_type(beside, *types).name if all(dtype.kind in "fiub" for dtype in types) else "object"
