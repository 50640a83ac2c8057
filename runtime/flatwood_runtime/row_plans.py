"""Tells a compiled file's fast path for one row how to read it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from flatwood_runtime.native import ArrayPlan
from flatwood_runtime.schema import Schema

if TYPE_CHECKING:
    from flatwood_runtime.categories import Encoder


class RowPlan(NamedTuple):
    """A `row_plan` of score_row.h. Compiled files read the fields by position, so those must stay.

    encoders: for each column, its encoder, None for a number, or False if it is to be skipped.
    integer_groups: the columns of each step that computes in integers if they all hold one.
    takes_arrays, takes_positions, takes_booleans: whether an array of floats, a row without names
        and a boolean each mean just what they seem to.
    checked_columns, limit: a boolean in one of these, or a larger integer, needs the `IntegerCheck`.
    dummies: the keys that a dict must not have.
    """

    array: ArrayPlan
    labels: list[Any] | None
    names: tuple[str, ...] | None
    encoders: tuple[Encoder | Literal[False] | None, ...] | None
    integer_groups: tuple[tuple[int, ...], ...]
    takes_arrays: bool
    takes_positions: bool
    takes_booleans: bool
    checked_columns: tuple[int, ...] = ()
    limit: int = 0
    dummies: frozenset[str] | None = None


def plan_row(
    array: ArrayPlan, schema: Schema, encoders: Mapping[int, Encoder], takes_arrays: bool
) -> RowPlan:
    """The plan of the method that `array` calls."""
    groups = schema.steps.precision_groups
    special = {**encoders, **dict.fromkeys((*schema.ignored, *schema.texts), False)}
    # Beside float32 values, booleans make a step compute in float32.
    minds_booleans = any(group.beside == "float32" or group.test == "some boolean" for group in groups)
    plan = RowPlan(
        array,
        labels=None if array.labels is None else array.labels.tolist(),
        names=tuple(schema.names) if schema.names else None,
        encoders=tuple(map(special.get, range(schema.n_inputs))) if special else None,  # type: ignore[arg-type]
        integer_groups=tuple(tuple(group.columns) for group in groups if group.test.startswith("integer")),
        takes_arrays=bool(takes_arrays),
        takes_positions=not (schema.tables.needs_names or any(e.ambiguous for e in encoders.values())),
        takes_booleans=not (minds_booleans or schema.casts.weighted),
        dummies=frozenset(schema.tables.dummies) or None,
    )
    if not schema.casts.integer_steps:
        return plan
    from flatwood_runtime.integers import IntegerCheck

    check = IntegerCheck(schema)
    return plan._replace(checked_columns=tuple(check.columns), limit=check.limit)
