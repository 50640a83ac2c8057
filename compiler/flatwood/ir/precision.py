"""Some libraries compute in the type of their input, so a step's rounding can depend on that type."""

from collections.abc import Sequence
from itertools import chain
from typing import TypeAlias

from flatwood_runtime.schema import Group, TypeTest

__all__ = ["ALWAYS_FLOAT32", "MAX_PRECISION_GROUPS", "Group", "Precision", "TypeTest", "share_bits"]

# A call has one bit for each group.
MAX_PRECISION_GROUPS = 64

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
