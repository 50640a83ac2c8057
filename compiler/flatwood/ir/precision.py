"""A step's precision: whether it rounds to float32, which in some libraries follows the input's types.

Only this module looks inside a `Precision`. Converters get one from their matrix and hand it to their
steps. Of its values they need to know two: None is float64, and ALWAYS_FLOAT32 is what it says.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from typing import TypeAlias

from flatwood_runtime.schema import Group, TypeTest

# A call has one bit for each group.
MAX_PRECISION_GROUPS = 64

# It means float32 when each of its groups passes its test.
Precision: TypeAlias = frozenset[Group] | None
ALWAYS_FLOAT32: Precision = frozenset()


def depends_on_input(precision: Precision) -> bool:
    """Whether it can mean float32 in one call and float64 in another."""
    return bool(precision)


def means_float32(precision: Precision, passed: Collection[Group] | None) -> bool:
    """Whether it does in a call in which these groups pass. None stands for all, as on rows of float32."""
    return precision is not None and (passed is None or precision.issubset(passed))


def only_if(precision: Precision, *groups: Group) -> Precision:
    """The precision that is float32 when this one is, and these groups pass too."""
    return None if precision is None else precision.union(groups)


def common_precision(precisions: Sequence[Precision]) -> Precision:
    """The precision of an array that holds values of all these."""
    return None if None in precisions else frozenset(groups_in(precisions))


def groups_in(precisions: Iterable[Precision]) -> tuple[Group, ...]:
    """The groups that any of them depends on, in order."""
    return tuple(sorted({group for precision in precisions for group in precision or ()}))


def bits_of(precision: Precision, groups: Sequence[Group]) -> list[int]:
    """The bits of a call's `float32_groups` that it depends on, given the model's `precision_groups`."""
    return sorted(map(groups.index, precision or ()))


def regrouped(precision: Precision, shared: Mapping[Group, Group]) -> Precision:
    """The precision with the groups that `share_bits` has put in the place of its own."""
    return precision and frozenset(shared.get(group, group) for group in precision)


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
