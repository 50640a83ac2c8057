"""Methods of texts, such as `str.lower`, on category columns. The runtime applies them to each value."""

import math
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.matrix import Matrix
from flatwood.frontends.texts import note_cleaned

AnyMatrix = TypeVar("AnyMatrix", bound=Matrix)

# A column has a category for each set of tests that a text may pass.
MAX_TESTS = 10


def clean(X: AnyMatrix, method: str, *arguments: Any) -> AnyMatrix:
    """Return the labels after one of `flatwood_runtime.spellings.METHODS`. A missing one stays missing."""
    X.dense_only().schema.use(X.origins)
    columns = zip(X.slots.tolist(), X.origins.tolist(), strict=True)
    # Only a label that some step knew before has a code of its own to leave.
    moves = [
        {} if X.categories.is_joined(slot) else X.categories.clean(slot, column, method, arguments)
        for slot, column in columns
    ]
    distances = [{old: new - old for old, new in each.items()} for each in moves]
    shifts = X.builder.lookup(X.slots, distances, 0.0, math.nan) if any(moves) else 0.0
    slots = X.builder.apply("add", X.slots, shifts)
    X.categories.pass_codes(slots, X.slots, is_cleaned=True)
    note_cleaned(X, slots.tolist(), method, arguments)
    return replace(X, slots=slots, types=np.full(len(slots), ColumnType(None)))


def passes(X: Any, method: str, *arguments: Any) -> Any:
    """Return whether each text of one column passes a test, such as "startswith". A missing one does not."""
    test, slot, column = (method, *arguments), int(X.slots[0]), int(X.origins[0])
    if (slot, test) in X.categories.tested:  # so that a branch on it is one branch
        return X.categories.tested[slot, test]
    passed = clean(X, "test", test)
    _, tests = X.categories.cleanings[column][X.categories.n_cleanings.get(slot, 0)]
    if len(tests) > MAX_TESTS:
        raise UnsupportedModelError(
            f"column {X.schema.title(column)} has over {MAX_TESTS} tests such as `contains`; "
            "join some patterns with |, or use a vectorizer"
        )
    passing = {bits: 1 for bits in range(1 << len(tests)) if bits >> tests.index(test) & 1}
    return X.categories.tested.setdefault((slot, test), passed.map(passing, 0) > 0)
