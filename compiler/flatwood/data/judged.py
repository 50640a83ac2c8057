"""A whole file of judged rows, as dense arrays."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from flatwood.data.streams import FilePath, name_of
from flatwood.data.svmlight import Block, read_blocks
from flatwood.errors import DataError

# Rows are stored dense. Public ranking sets have at most 700 features.
MAX_DENSE_FEATURES = 100_000
# Past this many cells, at least one in MAX_CELLS_PER_ENTRY must come from the file.
SMALL_MATRIX_CELLS = 1 << 27
MAX_CELLS_PER_ENTRY = 100


class Judged(NamedTuple):
    """X: (rows, features). y: (rows,) float64 grades. qid: (rows,) integers, or text."""

    X: NDArray[Any]
    y: NDArray[np.float64]
    qid: NDArray[Any]


def read_ranking(
    path: FilePath,
    n_features: int | None = None,
    *,
    first_feature: int = 1,
    dtype: DTypeLike = np.float64,
) -> Judged:
    """Read `X, y, qid` from an svmlight or LETOR file, in the file's order. An absent feature is 0.

    n_features: the width of X, such as the training file's. By default, as wide as this file needs.
    first_feature: the number of the feature in column 0. It is never guessed.
    dtype: of X; float32 halves the memory.
    """
    rows, judgements = DenseRows(np.dtype(dtype), name_of(path)), Judgements(path)
    limit = max(MAX_DENSE_FEATURES, n_features or 0)
    for block in read_blocks(path, n_features, first_feature, max_feature=limit):
        judgements.add(block)
        rows.add(block.X)
    y, qid = judgements.finish()
    return Judged(rows.finish(), y, qid)


class DenseRows:
    """Joins sparse blocks of any widths into one dense array, without ever holding a second copy."""

    def __init__(self, dtype: np.dtype[Any], name: str) -> None:
        self._name = name
        self._cells = np.empty(0, dtype)
        self._shapes: list[tuple[int, int]] = []
        self._n_rows = self._width = self._n_entries = 0

    def add(self, block: Any) -> None:
        self._n_rows += block.shape[0]
        self._width = max(self._width, block.shape[1])
        self._n_entries += block.nnz
        if self._n_rows * self._width > max(SMALL_MATRIX_CELLS, MAX_CELLS_PER_ENTRY * self._n_entries):
            raise DataError(
                f"{self._name} is too sparse to hold as a dense matrix: {self._n_rows:,} rows by "
                f"{self._width:,} features for {self._n_entries:,} values; number its features without gaps"
            )
        start = len(self._cells)
        # This is realloc, which moves a large array by remapping its pages.
        self._cells.resize(start + block.shape[0] * block.shape[1], refcheck=False)
        with np.errstate(over="ignore"):
            block.astype(self._cells.dtype, copy=False).toarray(out=self._cells[start:].reshape(block.shape))
        self._shapes.append(block.shape)

    def finish(self) -> NDArray[Any]:
        end, row = len(self._cells), self._n_rows
        self._cells.resize(self._n_rows * self._width, refcheck=False)
        X = self._cells.reshape(self._n_rows, self._width)
        # Spread the blocks to full width, last first, until the rest are in place already.
        for n_rows, width in reversed(self._shapes):
            if end == row * self._width:
                break
            start, row = end - n_rows * width, row - n_rows
            X[row : row + n_rows, :width] = self._cells[start:end].reshape(n_rows, width)
            X[row : row + n_rows, width:] = 0
            end = start
        return X


class Judgements:
    """Collects the grades and query ids of an svmlight file's blocks."""

    def __init__(self, path: FilePath) -> None:
        self._path, self._name = path, name_of(path)
        self._labels: list[NDArray[np.float64]] = []
        self._queries: list[bytes] = []

    def add(self, block: Block) -> None:
        self._labels.append(block.labels)
        self._queries += block.queries
        if not (usable := np.isfinite(block.labels)).all():
            raise DataError(f"{self._name}, line {block.lines[usable.argmin()]}: expected a grade first")
        has_id = np.fromiter(map(bool, block.queries), bool)
        if (odd := has_id != bool(self._queries[0])).any():
            line = block.lines[odd.argmax()]
            raise DataError(f"{self._name}, line {line}: expected qid: on every line or on none")

    def finish(self) -> tuple[NDArray[np.float64], NDArray[Any]]:
        """Each row's grade and query."""
        if not self._labels:
            raise DataError(f"{self._name} has no rows")
        y = np.concatenate(self._labels)
        return y, _ids_of(self._queries) if self._queries[0] else _ids_from_side_file(self._path, len(y))


def side_file_of(path: FilePath) -> Path | None:
    """The file with the number of rows in each query, by LightGBM's name for it or XGBoost's."""
    stems = str(path), str(path).removesuffix(".gz").removesuffix(".bz2").removesuffix(".xz")
    candidates = (Path(stem + ending) for stem in stems for ending in (".query", ".group"))
    return next(filter(Path.is_file, candidates), None)


def read_query_sizes(side_file: Path) -> Iterable[int]:
    lines = side_file.read_text("utf-8-sig", "replace").splitlines()
    for number, line in enumerate(map(str.strip, lines), 1):
        if line.isdecimal() and len(line) < 19:
            yield int(line)
        elif line:
            raise DataError(f"{side_file}, line {number}: expected a number of rows, got {line[:40]!r}")


def _ids_of(queries: list[bytes]) -> NDArray[Any]:
    """Integers if every id is one that fits 64 bits, else text."""
    distinct = {query: position for position, query in enumerate(dict.fromkeys(queries))}
    ids = np.array([query.decode("utf-8", "backslashreplace") for query in distinct])
    if all(query.removeprefix(b"-").isdigit() for query in distinct):
        numbers = [int(query) for query in distinct]
        for limits in np.iinfo(np.uint64), np.iinfo(np.int64):
            if limits.min <= min(numbers) and max(numbers) <= limits.max:
                ids = np.array(numbers, limits.dtype)
    return ids[np.fromiter(map(distinct.__getitem__, queries), np.intp, len(queries))]


def _ids_from_side_file(path: FilePath, n_rows: int) -> NDArray[np.int64]:
    side_file = side_file_of(path)
    if side_file is None:
        raise DataError(
            f"{name_of(path)} names no queries; put qid:ID after each grade, "
            "or each query's number of rows in a file of the same name plus .query"
        )
    sizes = list(read_query_sizes(side_file))
    if sum(sizes) != n_rows:
        raise DataError(f"{side_file} counts {sum(sizes):,} rows, but {name_of(path)} has {n_rows:,}")
    return np.repeat(np.arange(len(sizes)), sizes)
