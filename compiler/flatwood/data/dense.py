"""Makes sparse rows dense, and joins blocks of rows into one array without ever holding a second copy."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from flatwood.errors import DataError

# Past this many cells, at least one in MAX_CELLS_PER_ENTRY must come from the file.
SMALL_MATRIX_CELLS = 1 << 27
MAX_CELLS_PER_ENTRY = 100


def dense(X: Any, absent: float, out: NDArray[Any] | None = None) -> NDArray[Any]:
    """A CSR matrix as an array that holds `absent` wherever the matrix stores nothing."""
    out = np.empty(X.shape) if out is None else out
    if absent == 0:
        X.astype(out.dtype, copy=False).toarray(out=out)
    else:
        out[:] = absent
        out[np.repeat(np.arange(X.shape[0]), np.diff(X.indptr)), X.indices] = X.data
    return out


def differs(first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.bool_]:
    """(rows,) whether two sets of answers differ anywhere in a row."""
    unequal = (first != second) & ~(np.isnan(first) & np.isnan(second))
    return np.asarray(unequal.reshape(len(unequal), -1).any(axis=1))


class DenseRows:
    """Collects sparse or dense blocks of any widths into one array, as wide as the widest."""

    def __init__(self, dtype: DTypeLike, name: str, absent: float = 0.0) -> None:
        self._name, self._absent = name, absent
        self._cells = np.empty(0, dtype)
        self._shapes: list[tuple[int, int]] = []
        self._n_rows = self._width = self._n_entries = 0

    def add(self, block: Any) -> None:
        """Append a block, unless that makes the array far larger than the file."""
        self._n_rows += block.shape[0]
        self._width = max(self._width, block.shape[1])
        self._n_entries += block.size  # of a sparse matrix, the stored entries
        if self._n_rows * self._width > max(SMALL_MATRIX_CELLS, MAX_CELLS_PER_ENTRY * self._n_entries):
            raise DataError(
                f"{self._name} is too sparse to hold as a dense matrix: {self._n_rows:,} rows by "
                f"{self._width:,} features for {self._n_entries:,} values; number its features without gaps"
            )
        start = len(self._cells)
        # This is realloc, which moves a large array by remapping its pages.
        self._cells.resize(start + block.shape[0] * block.shape[1], refcheck=False)
        place = self._cells[start:].reshape(block.shape)
        with np.errstate(over="ignore"):
            if isinstance(block, np.ndarray):
                place[:] = block
            else:
                dense(block, self._absent, place)
        self._shapes.append(block.shape)

    def finish(self) -> NDArray[Any]:
        """(rows, width) all the blocks. The narrower ones are padded as absent."""
        end, row = len(self._cells), self._n_rows
        self._cells.resize(self._n_rows * self._width, refcheck=False)
        X = self._cells.reshape(self._n_rows, self._width)
        # Spread the blocks to full width, last first, until the rest are in place already.
        for n_rows, width in reversed(self._shapes):
            if end == row * self._width:
                break
            start, row = end - n_rows * width, row - n_rows
            X[row : row + n_rows, :width] = self._cells[start:end].reshape(n_rows, width)
            X[row : row + n_rows, width:] = self._absent
            end = start
        return X
