"""A model of another library, as a step or member of a scikit-learn one."""

import math
from typing import Any

import numpy as np

from flatwood import frontends
from flatwood.errors import UnsupportedModelError
from flatwood.frontends.contract import Converted, Features
from flatwood.frontends.sklearn.heads import Head
from flatwood.frontends.sklearn.matrix import Matrix
from flatwood.frontends.subclasses import library_of
from flatwood.ir import Slots


def guest(estimator: Any, matrix: Matrix) -> Head:
    """Convert the model, and make the whole model's input meet its schema."""
    ledger, builder = matrix.ledger, matrix.builder
    sparse = "never" if matrix.sparse == "input" and ledger.absent is None else matrix.sparse
    is_raw = matrix.is_given and np.array_equal(matrix.slots, builder.inputs)
    # The input can be rounded for the whole model only if nothing else reads it.
    is_alone = matrix.container == "given" and not matrix.is_shared
    rounds_here = library_of(estimator) == "lightgbm" and not is_alone
    slots = _round_integer_array(matrix) if rounds_here else matrix.slots
    features = Features(slots, ledger.inputs(matrix.columns), matrix.precision, sparse, is_raw)
    converted = frontends.convert(builder, estimator, features)
    schema = converted.schema

    ledger.use(matrix.columns)
    if matrix.is_given:
        ledger.name_columns(schema.names, schema.spaces_as_underscores)
    ledger.want_integers("float64" if rounds_here else schema.integer_arrays, schema.integer_columns)
    if matrix.container != "array":
        ledger.expose_codes(matrix.take(np.asarray(schema.takes_own_codes, int)).given_columns)
    _meet_absent(matrix, schema.absent, type(estimator).__name__)
    is_number = np.ones(len(matrix.slots), bool)
    for position, categories in schema.categories.items():
        ledger.declare(int(matrix.slots[position]), int(matrix.columns[position]), categories)
        is_number[position] = categories.kind == "numeric"
        if categories.kind == "hashed":
            ledger.texts = _texts(converted, position) | ledger.texts
    ledger.read_numbers(matrix.slots[is_number], matrix.columns[is_number])

    ledger.has_oracle &= converted.answers is not None
    raw = converted.answers["raw_scores"] if converted.answers else estimator.predict
    return Head(dict(converted.outputs), raw, converted.classes)


def _round_integer_array(matrix: Matrix) -> Slots:
    """LightGBM converts an array of integers to float32, and a table of them to float64."""
    if matrix.container not in ("given", "array"):
        return matrix.slots
    precision = matrix.common_type.is_integer("integer" if matrix.container == "array" else "integer array")
    return matrix.builder.apply("copy", matrix.slots, precision=precision) if precision else matrix.slots


def _meet_absent(matrix: Matrix, absent: float | None, name: str) -> None:
    matrix.want_absent(absent)
    if matrix.sparse == "always" and absent is not None and math.isnan(absent):
        # The model tells a stored 0 from an absent entry, and a slot can say only one of the two.
        matrix.ledger.want_absent(None)
        if matrix.stores_zeros:
            raise UnsupportedModelError(
                f"{name} is given a sparse matrix in which an imputer stores zeros; "
                f"impute before the step that makes the matrix sparse"
            )


def _texts(converted: Converted, position: int) -> dict[float, str]:
    """The texts that the model's own oracle shows for the hashes of one column."""
    hashes = converted.schema.categories[position].values
    if converted.present is None or not hashes:
        return {}
    rows = np.zeros((len(hashes), converted.schema.n_inputs))
    rows[:, position] = hashes
    return dict(
        zip(rows[:, position].tolist(), np.asarray(converted.present(rows))[:, position], strict=True)
    )
