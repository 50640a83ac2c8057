"""svmlight and LETOR text, `LABEL qid:ID FEATURE:VALUE ... # comment`, a block of rows at a time.

The format does not say whether column 0 is feature 1 (LETOR, RankLib, CatBoost, and scikit-learn's
reader unless it sees a feature 0) or feature 0 (LightGBM's and XGBoost's readers, scikit-learn's
writer). A guess from the lowest number in a file would shift every column of a file that happens
to lack feature 0. So the numbering is stated, or proved by a model's width, or the file is refused.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from flatwood.data._svmlight import LineError, parse
from flatwood.data.files import FilePath
from flatwood.data.streams import Stream
from flatwood.errors import DataError, Place, UsageError

# How many blocks are held back while the numbering is in doubt.
MAX_BLOCKS_AHEAD = 64
MAX_FEATURES = 1 << 26


class FeatureZeroError(DataError):
    """The file numbers its features from 0, and was read as numbering them from 1."""


@dataclass(frozen=True, eq=False)
class Block:
    """Some rows of an svmlight file.

    X: (rows, columns) float64 CSR matrix that stores exactly the entries in the file, zeros included.
    labels: (rows,), NaN where a line has none.
    queries: each row's id as written, or b"" where a line has none.
    lines: (rows,) line numbers, from 1.
    first_feature: the file's number for column 0.
    records: gives each row's line as it is written, until the next block is read.
    """

    X: Any
    labels: NDArray[np.float64]
    queries: list[bytes]
    lines: NDArray[np.int64]
    first_feature: int = 0
    file_name: str = ""
    records: Callable[[], list[bytes]] = list

    def place(self, row: int) -> Place:
        """The file and line of one of its rows."""
        return Place(self.file_name, int(self.lines[row]))

    def place_of_entry(self, entry: int) -> Place:
        """The file and line that hold `X.data[entry]`."""
        return self.place(int(np.searchsorted(self.X.indptr, entry, side="right")) - 1)


def read_blocks(
    path: FilePath | Stream,
    n_features: int | None = None,
    first_feature: int | None = None,
    *,
    wider_rows: bool = False,
    max_feature: int = MAX_FEATURES,
) -> Iterator[Block]:
    """Read a file in one pass and bounded memory. It may be compressed; "-" is standard input.

    n_features: the model's width, which every block gets. If None, each is as wide as it needs to be.
    first_feature: the number of the feature in column 0. If None, it is 1 without a model. With one,
        the file must prove it, by naming feature 0 or feature `n_features`.
    wider_rows: drop features past the model's, which are otherwise refused.
    """
    if first_feature not in (None, 0, 1):
        raise UsageError(f"the first feature is number 0 or 1, not {first_feature!r}")
    stream = path if isinstance(path, Stream) else Stream(path)
    blocks = _parse_blocks(stream, min(max_feature, MAX_FEATURES))
    if first_feature is None and n_features is not None:
        first_feature, blocks = _prove_numbering(blocks, n_features, stream.name)
    first = 1 if first_feature is None else first_feature
    for block in blocks:
        X = block.X
        if X.indices.min(initial=first) < first:
            raise FeatureZeroError.at(
                block.place_of_entry(X.indices.argmin()),
                "found feature 0 where features count from 1; if this data set counts from 0, read all its "
                "files with --first-feature 0 (in Python, first_feature=0)",
            )
        needed = max(X.shape[1] - first, 0)
        width = needed if n_features is None else n_features
        if needed > width and not wider_rows:
            entry = int(np.argmax(X.indices >= width + first))
            raise DataError.at(
                block.place_of_entry(entry),
                f"found feature {X.indices[entry]}, "
                f"but the model's features are {first} to {width + first - 1}",
            )
        X = csr_matrix((X.data, X.indices - first, X.indptr), shape=(X.shape[0], max(needed, width)))
        yield replace(block, X=X[:, :width] if needed > width else X, first_feature=first)


def _parse_blocks(stream: Stream, max_feature: int) -> Iterator[Block]:
    """Blocks with at least one row, in which feature k is column k."""
    name, first_line = stream.name, 1
    for text in stream.blocks():
        try:
            entries, labels, queries, lines, n_lines = parse(text, max_feature)
        except LineError as error:
            line, problem = error.args
            raise DataError.at(Place(name, first_line + line), problem) from None
        if len(labels):
            X = csr_matrix(entries, shape=(len(labels), int(entries[1].max(initial=0)) + 1))
            block = Block(X, labels, queries, lines + first_line, 0, name, partial(_lines_at, text, lines))
            if not X.has_canonical_format:
                _sort_features(block)
            yield block
        first_line += n_lines


def _lines_at(text: memoryview, numbers: NDArray[np.int64]) -> list[bytes]:
    lines = bytes(text).splitlines(keepends=True)
    return [lines[number] for number in numbers.tolist()]


def _sort_features(block: Block) -> None:
    X = block.X
    X.sort_indices()
    repeats = np.setdiff1d(np.flatnonzero(np.diff(X.indices) == 0) + 1, X.indptr)
    if len(repeats):
        raise DataError.at(
            block.place_of_entry(repeats[0]), f"feature {X.indices[repeats[0]]} is given twice"
        )


def _prove_numbering(blocks: Iterator[Block], n_features: int, name: str) -> tuple[int, Iterator[Block]]:
    """The first feature's number, and all the blocks again."""
    ahead = []
    for block in islice(blocks, MAX_BLOCKS_AHEAD):
        ahead.append(block)
        if not block.X.indices.all():
            return 0, chain(ahead, blocks)
        if block.X.shape[1] > n_features:
            return 1, chain(ahead, blocks)
    if len(ahead) < MAX_BLOCKS_AHEAD and not any(block.X.nnz for block in ahead):
        return 1, iter(ahead)
    raise DataError(
        f"{name} names neither feature 0 nor feature {n_features}, so it fits a model of {n_features} "
        "columns in two ways. Pass --first-feature 1 if feature 1 is the model's first column (as in LETOR "
        "and scikit-learn), or --first-feature 0 if it is the second (as when LightGBM or XGBoost read "
        "the training file themselves)"
    )
