"""Some libraries compute in the type of their input, so a step's rounding can depend on that type."""

from typing import Literal, NamedTuple, TypeAlias

TypeTest: TypeAlias = Literal[
    "float32", "float32 as array", "integer", "integer array", "numeric as array", "not boolean", "not polars"
]


class Group(NamedTuple):
    """A question about the common type of some input columns. `flatwood_runtime.precision` answers it.

    Input that is all float32 passes every test.

    test
        "float32": the columns are NumPy arrays, and their common type is float32.
        "float32 as array": the same, but Polars, Arrow and category columns count as their values' type.
        "integer": counted in that way, the common type is an integer.
        "integer array": the same, and the input is no table.
        "numeric as array": the columns do not become an array of objects, as pandas makes of booleans
        beside numbers.
        "not boolean", "not polars": no column is boolean; the input is no Polars table.
    beside: the type of other values that share an array with the columns.
    """

    columns: tuple[int, ...]
    test: TypeTest = "float32"
    beside: str = "bool"


# A precision means float32 when each of its groups passes its test. None means float64, whatever the input.
Precision: TypeAlias = frozenset[Group] | None
ALWAYS_FLOAT32: Precision = frozenset()
