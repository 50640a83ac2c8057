"""Some libraries compute in the type of their input, so a step's rounding can depend on that type."""

from collections.abc import Sequence
from itertools import chain
from typing import Literal, NamedTuple, TypeAlias

# A call has one bit for each group.
MAX_PRECISION_GROUPS = 64

TypeTest: TypeAlias = Literal[
    "float32", "float32 as array", "integer", "integer array", "numeric as array", "not boolean", "not polars"
]


class Group(NamedTuple):
    """A question about the common type of some input columns. `flatwood_runtime.precision` answers it.

    An array of float32 passes every test.

    test
        "float32": the columns are NumPy arrays, and their common type is float32.
        "float32 as array": the same, but lists, and Polars, Arrow and category columns, count as their
        values' type.
        "integer": counted in that way, the common type is an integer.
        "integer array": the same, and the input is no table.
        "numeric as array": the columns do not become an array of objects, as pandas makes of booleans
        beside numbers.
        "not boolean", "not polars": no column is boolean; the input is no Polars table.
    beside: the type of other values that share an array with the columns.
    pool: unless the input is a pandas table, these columns have become one array, whose type is tested.
    boxes_lists: a list of rows has become an array of objects.
    unwrapped: the columns whose nullable pandas type has become the NumPy type of their values.
    parts: the groups that this one stands for. Input on which they disagree is refused.
    """

    columns: tuple[int, ...]
    test: TypeTest = "float32"
    beside: str = "bool"
    pool: tuple[int, ...] = ()
    boxes_lists: bool = False
    unwrapped: tuple[int, ...] = ()
    parts: tuple["Group", ...] = ()


# A precision means float32 when each of its groups passes its test. None means float64, whatever the input.
Precision: TypeAlias = frozenset[Group] | None
ALWAYS_FLOAT32: Precision = frozenset()


def share_bits(groups: Sequence[Group]) -> dict[Group, Group]:
    """For the groups that get no bit of their own, the group that stands for them.

    Only those that ask the same question share a bit, so they agree on input of one type.
    """
    if len(groups) <= MAX_PRECISION_GROUPS:
        return {}

    def question(group: Group) -> tuple[TypeTest, str, bool, bool]:
        return group.test, group.beside, bool(group.pool), group.boxes_lists

    alike: dict[object, list[Group]] = {question(group): [] for group in groups}
    for group in groups[MAX_PRECISION_GROUPS - len(alike) :]:
        alike[question(group)].append(group)
    shared: dict[Group, Group] = {}
    for parts in filter(None, alike.values()):
        columns = tuple(sorted({*chain.from_iterable(part.columns for part in parts)}))
        shared |= dict.fromkeys(parts, parts[0]._replace(columns=columns, parts=tuple(parts)))
    return shared
