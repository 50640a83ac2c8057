"""Makes the input of a pipeline or an ensemble meet the schema of a standalone model inside it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.head import Standalone
from flatwood.frontends.matrix import Matrix
from flatwood.ir.steps import Lookup
from flatwood_runtime.schema import Category


def with_own_codes(estimator: Any, matrix: Matrix) -> Matrix:
    """Give a model its own codes for the categories that a step computes, once `nest` has found those."""
    if (model := matrix.conversion.guesses.own_categories.get(id(estimator))) is None:
        return matrix
    slots, categories = matrix.slots.copy(), matrix.categories
    if model.hash_of and matrix.container == "array" and matrix.common_type.is_integer("integer"):
        _refuse_integer_array(matrix.take([*model.schema.categories]))
    for position in _computed_categories(model, matrix):
        rule, column = model.schema.categories[position], matrix.take([position])
        slot, origin = int(slots[position]), int(matrix.origins[position])
        if rule.kind == "hashed" and model.hash_of:
            labels = _levels(matrix, slot) or [*(categories.vocabulary_of(slot, origin) or ())]
            codes = [model.hash_of(each if isinstance(each, str) else str(int(each))) for each in labels]
            categories.texts.update(zip(codes, labels, strict=True))
        else:
            labels, codes = rule.values, [*map(float, range(len(rule.values)))]
        table = dict(zip(categories.keys_of(slot, origin, labels), codes, strict=True))
        slots[position] = matrix.builder.lookup(column.slots, [table], math.nan, math.nan)[0]
        categories.recoded.add(int(slots[position]))
        if slot == origin:
            matrix.schema.as_categories.setdefault(origin, _as_category)
        if rule.kind == "hashed" or rule.unknown is None:
            missing = math.nan if rule.kind == "hashed" else 0.0
            marks = matrix.builder.lookup(column.slots, [table], math.nan, missing)
            matrix.builder.require(
                marks, column.origins, allow_nan=False, limit=math.inf, unknown_category=True
            )
    return replace(matrix, slots=slots)


def nest(model: Standalone, matrix: Matrix, estimator: Any) -> None:
    """Pass what the model asks of `matrix` on to the whole model's input."""
    own, schema, categories = model.schema, matrix.schema, matrix.categories
    guesses, name = matrix.conversion.guesses, type(estimator).__name__
    if id(estimator) not in guesses.own_categories and _computed_categories(model, matrix):
        guesses.own_categories[id(estimator)] = model
        guesses.revise()
    schema.use(matrix.origins)
    if matrix.is_in_place:
        schema.name_columns(own.names, own.tables.spaces_as_underscores)
    schema.want_integers(own.casts.integer_arrays, own.casts.integer_columns)
    if matrix.container != "array":
        exposed = [at for at in own.tables.takes_own_codes if matrix.slots[at] not in categories.recoded]
        schema.expose_codes(matrix.take(np.array(exposed, int)).given_columns)
    _meet_absent(matrix, own.absent, name)
    is_number = np.ones(len(matrix.slots), bool)
    for position, rule in own.categories.items():
        categories.declare(int(matrix.slots[position]), int(matrix.origins[position]), rule, model.hash_of)
        is_number[position] = rule.kind == "numeric"
        if rule.kind == "hashed":
            categories.texts = _texts(model, position) | categories.texts
            if matrix.slots[position] in guesses.shared:  # the runtime then lets gaps through
                matrix.take([position]).check(math.inf)
    categories.read_numbers(matrix.slots[is_number], matrix.origins[is_number])


def _computed_categories(model: Standalone, matrix: Matrix) -> list[int]:
    """Return the positions of the category columns that a step has made or read as labels."""
    categories, positions = matrix.categories, []
    for position, rule in model.schema.categories.items():
        slot, origin = int(matrix.slots[position]), int(matrix.origins[position])
        is_changed = matrix.container == "pandas" and (slot != origin or categories.holds_codes(slot, origin))
        is_changed |= matrix.container != "array" and slot in matrix.conversion.guesses.shared
        is_closed = categories.is_made(slot) or _levels(matrix, slot) is not None
        if is_changed if rule.kind == "coded" else rule.kind == "hashed" and is_closed:
            positions.append(position)
    return positions


def _refuse_integer_array(columns: Matrix) -> None:
    """One float among the inputs would make floats of CatBoost's category columns, unless some are texts."""
    pairs = zip(columns.slots.tolist(), columns.origins.tolist(), strict=True)
    if not any(slot == origin or columns.categories.holds_codes(slot, origin) for slot, origin in pairs):
        raise UnsupportedModelError(
            "CatBoost takes encoded categories in an array only while every input holds integers; call "
            'set_output(transform="pandas") on the steps before it, and fit it again'
        )


def _as_category(series: Any) -> Any:
    """Give a column of the check's rows pandas' category type. XGBoost takes no floats as categories."""
    result = series.astype("category")
    labels = result.cat.categories
    are_whole = labels.dtype.kind == "f" and all(each.is_integer() and abs(each) < 2**63 for each in labels)
    return result.cat.rename_categories(labels.astype(np.int64)) if are_whole else result


def _levels(matrix: Matrix, slot: int) -> Sequence[Any] | None:
    """Return all that a slot can hold but NaN, if a step computed it from few values, as an encoder does."""
    if slot in matrix.categories.levels or matrix.categories.holds_codes(slot, -1):
        return matrix.categories.levels.get(slot)
    if not isinstance(step := matrix.builder.writer_of(slot), Lookup):
        return None
    values = np.unique(step.table(slot - int(step.results[0]))[1])
    return [each for each in values.tolist() if math.isfinite(each)]


def _meet_absent(matrix: Matrix, absent: float | None, name: str) -> None:
    matrix.want_absent(absent)
    if matrix.sparse == "always" and absent is not None and math.isnan(absent):
        # The model tells a stored 0 from an absent entry, and a slot can say only one of the two.
        matrix.schema.want_absent(None)
        if matrix.stores_zeros:
            raise UnsupportedModelError(
                f"{name} is given a sparse matrix in which an imputer stores zeros, or splines or products "
                f"do; impute before the step that makes the matrix sparse, or set sparse_output=False there "
                "(sparse=False in a DictVectorizer)"
            )


def _texts(model: Standalone, position: int) -> dict[float, Category]:
    """Return the texts that the model's own oracle shows for the hashes of one column."""
    hashes = model.schema.categories[position].values
    if model.decode is None or not hashes:
        return {}
    rows = np.zeros((len(hashes), model.schema.n_inputs))
    rows[:, position] = hashes
    return dict(zip(rows[:, position].tolist(), np.asarray(model.decode(rows))[:, position], strict=True))
