"""The user's rows as the background of SHAP values: what a linear model's terms are measured from."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from flatwood.checking.rows.boundary import MAX_CELLS
from flatwood.checking.rows.cases import take_rows
from flatwood.checking.rows.containers import for_source, in_common_container
from flatwood.data.files import DataFile, as_file_or_rows
from flatwood.data.rows import RowReader
from flatwood.errors import DataError
from flatwood.ir import Model
from flatwood.ir.arrays import Floats
from flatwood_runtime import load
from flatwood_runtime.files import check_image


def mean_values(model: Model, library: Path, data: Any) -> Floats:
    """(inputs, outputs) the mean of the SHAP values that the model's compiled `library` gives on the data."""
    total, n_rows = np.zeros(()), 0
    for values in _values(model, library, as_file_or_rows(data)):
        total, n_rows = total + values.sum(axis=0), n_rows + len(values)
    if not n_rows:
        raise DataError("the data has no rows")
    return total.reshape(len(total), -1) / n_rows


def _values(model: Model, library: Path, data: Any) -> Iterator[Floats]:
    """A part at a time, in the order of the model's own columns."""
    predictor = load(library)
    size = MAX_CELLS // (predictor.n_features_in_ * np.size(predictor.expected_value_)) + 1

    def in_parts(X: Any) -> Iterator[Floats]:
        n_rows = len(np.hstack(scores) if isinstance(scores := predictor.raw_scores(X), list) else scores)
        X = in_common_container(model.schema, {}, X)
        for start in range(0, n_rows, size):
            part = take_rows(X, start, min(start + size, n_rows))
            yield predictor.shap_values(for_source(model.schema, {}, part) if hasattr(X, "iloc") else part)

    if not isinstance(data, DataFile):
        try:
            yield from in_parts(data)
        except ValueError as error:
            raise DataError(f"in the data: {error}") from None
        return
    for rows in RowReader(predictor, check_image(library.read_bytes(), str(library))).read(data):
        with rows.located_errors():
            yield from in_parts(rows.X)
