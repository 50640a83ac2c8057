"""The input of a LightGBM model: its column names, and which columns hold which categories."""

from collections.abc import Sequence
from typing import Any

from flatwood.frontends.lightgbm.category_columns import place_lists
from flatwood.frontends.lightgbm.text import Saved
from flatwood.frontends.parsing import given_names
from flatwood.ir import Categories, Schema
from flatwood.ir.arrays import ensure
from flatwood_runtime.schema import Casts, TableRules


def schema_of(saved: Saved, category_columns: Sequence[str | int] | None = None, data: Any = None) -> Schema:
    """Return the model's input.

    category_columns: those that had pandas' type category, if they are known.
    data: the user's rows or their file, if the model takes those very columns. A table can tell.
    """
    names = given_names(saved.names, "Column_")
    categories = {
        column: Categories("numeric", codes) for column, codes in saved.category_codes.items() if codes
    }
    if saved.labels:
        lists = [*map(_checked, saved.labels)]
        table: Sequence[Any] = ()
        if data is not None and category_columns is None:
            from flatwood.data.preview import first_columns  # the table readers take a while to import

            table = first_columns(data, names or [None] * len(saved.names))
        for column, labels in zip(place_lists(saved, category_columns, table), lists, strict=True):
            categories[column] = Categories("coded", labels)
    return Schema(
        len(saved.names),
        names,
        categories,
        casts=Casts(integer_arrays="float32"),
        tables=TableRules(spaces_as_underscores=True, takes_own_codes=range(len(saved.names))),
    )


def _checked(labels: Any) -> tuple[Any, ...]:
    plain = isinstance(labels, list) and all(isinstance(label, str | int | float) for label in labels)
    ensure(plain and len(set(labels)) == len(labels), "a list of categories is not of distinct, plain values")
    return tuple(labels)
