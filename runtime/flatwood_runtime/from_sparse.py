"""Reads SciPy's sparse matrices and arrays, as CSR."""

from __future__ import annotations

from typing import Any

import numpy as np

from flatwood_runtime.arrays import ArrayReader
from flatwood_runtime.errors import STORED_TWICE, InputError
from flatwood_runtime.native import INT32, INT64, Array, Rows


def read_sparse(arrays: ArrayReader, X: Any) -> Rows:
    """A matrix in any of SciPy's formats."""
    if arrays.schema.absent is None or arrays.encoded_columns:
        raise ValueError("this model takes no sparse input, like its source; pass X.toarray()")
    rows = read_csr(arrays, X.tocsr() if X.ndim == 2 else X, arrays.groups_of(X))
    for column in arrays.misplaced:
        arrays.check_positions(column, rows.values[rows.column_indices == column])
    return rows


def read_csr(arrays: ArrayReader, X: Any, float32_groups: int) -> Rows:
    """A CSR matrix's own three arrays, wherever C can read them. C checks the indices."""
    arrays.schema.check_shape(X.shape)
    if len(X.indptr) != X.shape[0] + 1 or len(X.indices) != len(X.data):
        raise ValueError("the sparse matrix is malformed: the lengths of its arrays do not match")
    index_type = INT32 if X.indptr.dtype == X.indices.dtype == INT32 else INT64
    starts, indices = _packed(X.indptr, index_type), _packed(X.indices, index_type)
    if arrays.schema.steps.refuses_repeats:
        _check_repeats(starts, indices)
    return Rows(np.ascontiguousarray(arrays.to_floats(X.data)), float32_groups, X.shape, starts, indices)


def _packed(indices: Array, dtype: np.dtype[Any]) -> Array:
    """Contiguous and aligned. `np.require` would take longer than a small model."""
    indices = np.ascontiguousarray(indices, dtype)
    return indices if indices.flags.aligned else indices.copy()


def _check_repeats(starts: Array, indices: Array) -> None:
    falls = np.flatnonzero(indices[1:] <= indices[:-1]) + 1
    if (starts.take(starts.searchsorted(falls), mode="clip") == falls).all():
        return
    rows = starts.searchsorted(np.arange(len(indices)), "right") - 1
    keys = np.sort((rows << 32) + indices)
    for key in keys[1:][keys[1:] == keys[:-1]][:1].tolist():
        raise InputError(STORED_TWICE, key >> 32, key % 2**32)
