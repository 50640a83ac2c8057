"""A model of another library, as a step or member of a scikit-learn one."""

import math
from typing import Any

import numpy as np

from flatwood import frontends
from flatwood.errors import UnsupportedModelError
from flatwood.frontends.contract import Converted, Features
from flatwood.frontends.sklearn.heads import Head
from flatwood.frontends.sklearn.matrix import Matrix


def guest(estimator: Any, matrix: Matrix) -> Head:
    """Convert the model, and make the whole model's input meet its schema."""
    ledger, builder = matrix.ledger, matrix.builder
    sparse = "never" if matrix.sparse == "input" and ledger.absent is None else matrix.sparse
    is_raw = matrix.is_given and np.array_equal(matrix.slots, builder.inputs)
    features = Features(matrix.slots, ledger.inputs(matrix.columns), matrix.precision, sparse, is_raw)
    converted = frontends.convert(builder, estimator, features)
    schema = converted.schema

    ledger.use(matrix.columns)
    if matrix.is_given:
        ledger.name_columns(schema.names, schema.spaces_as_underscores)
    ledger.want_integers(schema.integer_arrays, schema.integer_columns)
    _meet_absent(matrix, schema.absent, type(estimator).__name__)
    is_number = np.ones(len(matrix.slots), bool)
    for position, categories in schema.categories.items():
        ledger.declare(int(matrix.slots[position]), int(matrix.columns[position]), categories)
        is_number[position] = categories.kind == "numeric"
        if categories.kind == "hashed":
            ledger.texts |= _texts(converted, position)
    ledger.read_numbers(matrix.slots[is_number], matrix.columns[is_number])

    ledger.has_oracle &= converted.answers is not None
    raw = converted.answers["raw_scores"] if converted.answers else estimator.predict
    return Head(dict(converted.outputs), raw, converted.classes)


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
