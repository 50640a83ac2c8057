"""Counts the values that a model takes without complaint, but may not have been meant."""

from __future__ import annotations

from typing import Any

import numpy as np

from flatwood_runtime.description import read_values
from flatwood_runtime.inputs import Inputs
from flatwood_runtime.native import Array, Rows


def count_doubtful(inputs: Inputs, X: Any) -> dict[str | int, dict[str, int]]:
    """See `Predictor.audit`. `inputs` must be made for auditing."""
    rows = inputs.convert(X)
    missing = _count(rows, np.isnan(rows.values))[: inputs.width]
    missing[inputs.ignored] = 0
    unknown = np.zeros_like(missing)
    for run in inputs.schema["columns"]:
        if (stored := run.get("categories")) and stored["values"]:
            column, known = run["column"], read_values(stored["values"])
            codes = (
                rows.values[:, column]
                if rows.row_starts is None
                else rows.values[rows.column_indices == column]
            )
            by_position = stored["kind"] in ("labelled", "coded")
            is_known = np.isin(codes, np.arange(len(known)) if by_position else np.array(known, float))
            unknown[column] = (~is_known & ~np.isnan(codes)).sum()
    return {
        inputs.names[i] if inputs.names else i: {"missing": int(missing[i]), "unknown": int(unknown[i])}
        for i in np.flatnonzero(missing + unknown).tolist()
    }


def _count(rows: Rows, marked: Array) -> Array:
    """(columns,): how many of each column's stored values are marked."""
    if rows.column_indices is None:
        return np.asarray(marked.sum(axis=0))
    indices = rows.column_indices[marked]
    if ((indices < 0) | (indices >= rows.shape[1])).any():
        raise ValueError("the sparse matrix is malformed: a column index is out of range")
    return np.bincount(indices, minlength=rows.shape[1])
