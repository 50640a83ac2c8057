"""Derives columns from texts, for what the IR cannot compute. The runtime makes them: see `schema.Derived`.

To the rest of the conversion, such a column is one more input, of labels, numbers, dates or texts.
"""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any, TypeVar

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends import arithmetic
from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.matrix import Matrix
from flatwood.frontends.texts import text_in
from flatwood_runtime.schema import Derivation

AnyMatrix = TypeVar("AnyMatrix", bound=Matrix)


def is_derivable(X: Any) -> bool:
    """Return whether it is one column whose texts the runtime has, in a conversion that derives columns."""
    return isinstance(X, Matrix) and X.conversion.guesses.derives and text_in(X) is not None


def require_deriving(X: Matrix) -> None:
    """End a conversion that derives no columns, so that one follows that does."""
    X.conversion.guesses.has_met_texts = True
    if not X.conversion.guesses.derives:
        raise UnsupportedModelError("it needs derived columns")


def run(X: AnyMatrix, call: str, kind: type = str, **values: Any) -> AnyMatrix:
    """Return the column that a Python expression makes of each `text`, with the objects that it names."""
    # It is imported as the tracer is, which calls the converters in turn.
    program_of = import_module("flatwood.frontends.tracing.text_functions").program_of
    return derive([X], "python", program_of(call, **values), kind is bool, kind=kind)


def derive(operands: Sequence[AnyMatrix], method: str, *arguments: Any, kind: type = str) -> AnyMatrix:
    """Return the column that one of `flatwood_runtime.text_methods` makes.

    kind: that of its values: bool, int or float, or str for any others.
    """
    sources = tuple(column_of(each, takes_numbers=method in ("str", "python", "number")) for each in operands)
    X = operands[0]
    slots = np.array([column := X.schema.derived.add(Derivation(method, sources, arguments))])
    X.want_absent(None)
    X = replace(X, slots=slots, origins=slots, types=np.full(1, ColumnType(None)))
    if kind is str:
        if column not in X.schema.dates:
            X.categories.codes(column, column, [])
        return X
    # A copy, since a step may ask whether an input itself holds texts.
    results = X.builder.apply("copy", X.numbers())
    return replace(
        X, slots=results, types=np.full(1, arithmetic.BOOLEAN if kind is bool else ColumnType.of(kind))
    )


def column_of(X: Matrix, takes_numbers: bool = False) -> int:
    """Return the input column, given or derived, that holds the same values as one column."""
    if (text := text_in(X)) is None:
        raise UnsupportedModelError(
            "this is supported only on texts of the input, which steps may select, fill or clean, and not on "
            "the results of an encoder or of a choice such as np.where"
        )
    X.conversion.guesses.has_met_texts = True
    (column,), (fill,) = text.columns, text.fills
    X.categories.read_verbatim(column, takes_numbers)
    return column if fill is None else X.schema.derived.add(Derivation("fill", (column,), (fill,)))
