"""What a model accepts, and how a user's values become the numbers in its input slots."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from flatwood.ir.arrays import ensure
from flatwood_runtime.schema import Category, FloatName, Weighted

__all__ = ["Categories", "Category", "FloatName", "Schema", "Weighted"]

MAX_INPUTS = 1 << 26


@dataclass(frozen=True)
class Categories:
    """How one category column becomes a number. NaN stays NaN.

    kind
        "numeric": the number is the value itself; `values` only documents the known ones. Texts are
        refused, since an encoder would not take "3" for 3.
        "labelled": the number is the value's position in `values`.
        "coded": as "labelled", but a numeric array holds positions already, not values.
        "hashed": the number is the signed low 32 bits of the CityHash64 of the value's text.
        Integers count as their decimal text. Floats are refused, and so are missing values,
        unless the column is `imputed`.
        `values` holds the hashes that the model knows.
    unknown
        The number for a value outside `values`, or None to refuse it ("labelled" and "coded").
    none
        The number for every missing value but NaN: NaN too, unless the model learned None.
    """

    kind: Literal["numeric", "labelled", "coded", "hashed"]
    values: tuple[Category, ...]
    unknown: float | None = math.nan
    none: float = math.nan
    imputed: bool = False


@dataclass(frozen=True)
class Schema:
    """The input of a model.

    names
        Column names, or None if the model has none, or only invented ones.
    spaces_as_underscores
        The source stored `a b` as `a_b`, so a table's names are compared after the same change.
    wider_rows
        The source ignores columns past `n_inputs`.
    integer_arrays, integer_columns
        The type that integers are rounded to, in an array and in a table.
    keeps_objects
        An array of Python objects becomes float64. Otherwise it is rounded as one of integers is.
    ignored
        Columns that nothing reads. They may hold anything, and a table that has names may lack them.
    takes_own_codes
        Columns in which the source would take a table's own category codes for the training codes,
        unless it knows the categories' values.
    absent
        The value of an entry that a sparse matrix does not store, or None to refuse sparse input.
    first_feature
        The number that svmlight files give column 0, if it is known.
    absent_feature
        What a feature that an svmlight file leaves out was in training, if it is known.
    wants_objects, wants_none
        Columns that the source takes only as Python objects; and columns of numbers among those in
        which it takes None for a missing value, and refuses NaN.
    """

    n_inputs: int
    names: tuple[str, ...] | None = None
    categories: Mapping[int, Categories] = field(default_factory=dict)
    spaces_as_underscores: bool = False
    wider_rows: bool = False
    integer_arrays: FloatName = "float64"
    integer_columns: FloatName = "float64"
    absent: float | None = 0.0
    keeps_objects: bool = False
    ignored: Sequence[int] = ()
    takes_own_codes: Sequence[int] = ()
    first_feature: int | None = None
    weighted: Sequence[Weighted] = ()
    absent_feature: Literal["zero", "missing"] | None = None
    wants_objects: Sequence[int] = ()
    wants_none: Sequence[int] = ()
    texts: Mapping[int, tuple[str, str]] = field(default_factory=dict)
    text: Mapping[str, object] | None = None

    def __post_init__(self) -> None:
        count = self.n_inputs
        ensure(0 < count <= MAX_INPUTS, f"expected 1 to {MAX_INPUTS:,} input columns, got {count:,}")
        if self.names is not None:
            ensure(len(self.names) == count, f"expected {count} column names, got {len(self.names)}")
        ensure(all(0 <= column < count for column in self.categories), "a category column is out of range")
