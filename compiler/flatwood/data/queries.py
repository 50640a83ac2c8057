"""The grades and queries of an svmlight file: from its lines, or from a file beside it."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flatwood.data.streams import FilePath, name_of
from flatwood.data.svmlight import Block
from flatwood.errors import DataError

WHOLE_NUMBER = re.compile(rb"-?\d{1,256}(\.0+)?")


class Labels:
    """Collects the grades and query ids of an svmlight file's blocks."""

    def __init__(self, path: FilePath) -> None:
        self._path, self._name = path, name_of(path)
        self._labels: list[NDArray[np.float64]] = []
        self._queries: list[bytes] = []

    def add(self, block: Block) -> None:
        self._labels.append(block.labels)
        self._queries += block.queries
        check_grades(block.labels, lambda row: f"{self._name}, line {block.lines[row]}")
        has_id = np.fromiter(map(bool, block.queries), bool)
        if (odd := has_id != bool(self._queries[0])).any():
            line = block.lines[odd.argmax()]
            raise DataError(f"{self._name}, line {line}: expected qid: on every line or on none")

    def finish(self) -> tuple[NDArray[np.float64], NDArray[Any]]:
        """Each row's grade and query."""
        if not self._labels:
            raise DataError(f"{self._name} has no rows")
        y = np.concatenate(self._labels)
        return y, ids_of(self._queries) if self._queries[0] else _ids_from_side_file(self._path, len(y))


def check_grades(grades: NDArray[np.float64], place: Callable[[int], str]) -> None:
    if not (usable := np.isfinite(grades)).all():
        raise DataError(f"{place(int(usable.argmin()))}: expected a grade; drop rows that have none")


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


def ids_of(queries: list[bytes]) -> NDArray[Any]:
    """Integers if every id is one that fits 64 bits, else text."""
    distinct = {query: position for position, query in enumerate(dict.fromkeys(queries))}
    ids = np.array([query.decode("utf-8", "backslashreplace") for query in distinct])
    if all(map(WHOLE_NUMBER.fullmatch, distinct)):
        numbers = [int(query.partition(b".")[0]) for query in distinct]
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
