"""Makes the input of a pipeline or an ensemble meet the schema of a standalone model inside it."""

import math

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.head import Standalone
from flatwood.frontends.matrix import Matrix
from flatwood_runtime.schema import Category


def nest(model: Standalone, matrix: Matrix, name: str) -> None:
    """Pass what the model asks of `matrix` on to the whole model's input. `name` is for messages."""
    own, schema, categories = model.schema, matrix.schema, matrix.categories
    schema.use(matrix.origins)
    if matrix.is_in_place:
        schema.name_columns(own.names, own.tables.spaces_as_underscores)
    schema.want_integers(own.casts.integer_arrays, own.casts.integer_columns)
    if matrix.container != "array":
        schema.expose_codes(matrix.take(np.asarray(own.tables.takes_own_codes, int)).given_columns)
    _meet_absent(matrix, own.absent, name)
    is_number = np.ones(len(matrix.slots), bool)
    for position, rule in own.categories.items():
        categories.declare(int(matrix.slots[position]), int(matrix.origins[position]), rule, model.hash_of)
        is_number[position] = rule.kind == "numeric"
        if rule.kind == "hashed":
            categories.texts = _texts(model, position) | categories.texts
    categories.read_numbers(matrix.slots[is_number], matrix.origins[is_number])


def _meet_absent(matrix: Matrix, absent: float | None, name: str) -> None:
    matrix.want_absent(absent)
    if matrix.sparse == "always" and absent is not None and math.isnan(absent):
        # The model tells a stored 0 from an absent entry, and a slot can say only one of the two.
        matrix.schema.want_absent(None)
        if matrix.stores_zeros:
            raise UnsupportedModelError(
                f"{name} is given a sparse matrix in which an imputer stores zeros, or splines or products "
                f"do; impute before the step that makes the matrix sparse, or set sparse_output=False there"
            )


def _texts(model: Standalone, position: int) -> dict[float, Category]:
    """Return the texts that the model's own oracle shows for the hashes of one column."""
    hashes = model.schema.categories[position].values
    if model.decode is None or not hashes:
        return {}
    rows = np.zeros((len(hashes), model.schema.n_inputs))
    rows[:, position] = hashes
    return dict(zip(rows[:, position].tolist(), np.asarray(model.decode(rows))[:, position], strict=True))
