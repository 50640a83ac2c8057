"""Counts the values that a model takes without complaint, but may not have been meant."""

from __future__ import annotations

from typing import Any

import numpy as np

from flatwood_runtime.inputs import Inputs
from flatwood_runtime.native import Array, Rows


def count_doubtful(inputs: Inputs, X: Any) -> dict[str | int, dict[str, int]]:
    """See `Predictor.audit`. `inputs` must be made for auditing."""
    schema, rows = inputs.schema, inputs.convert(X)
    missing = _count(rows, np.isnan(rows.values))[: schema.n_inputs]
    missing[list(schema.ignored)] = 0
    unknown = np.zeros_like(missing)
    for column, known in schema.categories.items():
        if not known.values:
            continue
        is_dense, by_position = rows.row_starts is None, known.kind in ("labelled", "coded")
        codes = rows.values[:, column] if is_dense else rows.values[rows.column_indices == column]
        if by_position:
            is_known = codes == np.clip(np.rint(codes), 0, len(known.values) - 1)
        else:
            is_known = np.isin(codes, np.array(known.values, float))
        unknown[column] = np.count_nonzero(~is_known & ~np.isnan(codes))
    for column in range(schema.n_given, schema.n_inputs):  # each source counts as its most doubtful result
        source = schema.source_of(column)
        missing[source], unknown[source] = max(missing[[source, column]]), max(unknown[[source, column]])
    return {
        schema.names[i] if schema.names else i: {"missing": int(missing[i]), "unknown": int(unknown[i])}
        for i in np.flatnonzero((missing + unknown)[: schema.n_given]).tolist()
    }


def _count(rows: Rows, marked: Array) -> Array:
    """(columns,): how many of each column's stored values are marked."""
    if rows.column_indices is None:
        return np.asarray(marked.sum(axis=0))
    indices = rows.column_indices[marked]
    if ((indices < 0) | (indices >= rows.shape[1])).any():
        raise ValueError("the sparse matrix is malformed: a column index is out of range")
    return np.bincount(indices, minlength=rows.shape[1])
