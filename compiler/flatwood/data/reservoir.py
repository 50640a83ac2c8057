"""Uniform samples of a stream's lines or queries, in one pass and in memory for twice the sample.

Every line or query gets a random key, and the sample is those with the lowest keys. A query's key
is a hash of its id, so all its rows get the same one wherever they lie.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from itertools import chain, repeat

import numpy as np
from numpy.typing import NDArray

from flatwood.data.streams import FilePath, line_blocks, name_of
from flatwood.errors import DataError

CR, LF = b"\r\n"
QUERY_ID = re.compile(rb"[ \t]*(?:[^\s#]+[ \t]+)?qid:([^\s#]+)")
NO_ROW = re.compile(rb"[ \t]*[#\r\n]")


class Reservoir:
    """Keeps the records with the `size` lowest keys in [0, 1), in the order in which they came.

    bound: no record with a higher key can be in the sample any more.
    """

    def __init__(self, size: int) -> None:
        self.bound = 1.0
        self._size = size
        self._keys: list[float] = []
        self._records: list[bytes] = []
        self._room = 2 * size

    def add(self, keys: Iterable[float], records: Iterable[bytes]) -> None:
        self._keys += keys
        self._records += records
        if len(self._keys) > self._room:
            self.sample()

    def sample(self) -> list[bytes]:
        keys = np.array(self._keys)
        if len(distinct := np.unique(keys)) > self._size:
            self.bound = float(distinct[self._size - 1])
            kept = np.flatnonzero(keys <= self.bound)
            self._keys, self._records = keys[kept].tolist(), [self._records[i] for i in kept.tolist()]
        self._room = 2 * max(self._size, len(self._keys))
        return self._records


def sample_lines(path: FilePath, size: int, seed: int | None = None) -> list[bytes]:
    """Lines as they are, each with its line end."""
    reservoir, rng = Reservoir(size), np.random.default_rng(seed)
    for block in line_blocks(path):
        ends = _line_ends(block)
        # Draw only the keys that fall below the bound: how many, which lines get them, and their values.
        chosen = np.sort(rng.choice(len(ends), rng.binomial(len(ends), reservoir.bound), replace=False))
        keys = rng.uniform(0, reservoir.bound, len(chosen))
        spans = zip(np.where(chosen, ends[chosen - 1] + 1, 0).tolist(), ends[chosen].tolist(), strict=True)
        reservoir.add(keys.tolist(), [bytes(block[start : end + 1]) for start, end in spans])
    return reservoir.sample()


def sample_groups(rows: Iterable[tuple[bytes, bytes]], size: int, seed: int | None = None) -> list[bytes]:
    """From (id, record) pairs, all records of `size` of the ids."""
    reservoir, salt = Reservoir(size), np.random.default_rng(seed).bytes(16)
    last_id, key = None, 0.0
    for group, record in rows:
        if group != last_id:
            # 007 and 7 are one query to the reader.
            digest = blake2b(group.lstrip(b"0") if group.isdigit() else group, digest_size=8, salt=salt)
            last_id, key = group, int.from_bytes(digest.digest()) / 2**64
        if key <= reservoir.bound:
            reservoir.add([key], [record])
    return reservoir.sample()


def svmlight_rows(path: FilePath, query_sizes: list[int] | None) -> Iterator[tuple[bytes, bytes]]:
    """Each row's query and line. If the queries are in a side file, the line gets a `qid:` of its own."""
    side_ids = chain.from_iterable(repeat(b"%d" % i, size) for i, size in enumerate(query_sizes or []))
    used_side_file = False
    for number, line in enumerate(_lines(path), 1):
        if match := QUERY_ID.match(line):
            yield match[1], line
        elif not NO_ROW.match(line):
            if (query := next(side_ids, None)) is None:
                raise DataError(
                    f"{name_of(path)}, line {number}: the row has no qid:, and no .query file counts it"
                )
            used_side_file = True
            yield query, re.sub(rb"[^\s#]+", rb"\g<0> qid:" + query, line, count=1)
    if used_side_file and next(side_ids, None):
        raise DataError(f"{name_of(path)} has fewer rows than its .query file counts")


def table_rows(path: FilePath, delimiter: str) -> Iterator[tuple[list[str], bytes]]:
    """The cells and the text of each CSV record, header first. A quoted cell may span lines."""
    held: list[bytes] = []

    def decoded() -> Iterator[str]:
        for line in _lines(path):
            held.append(line)
            yield line.decode("utf-8", "replace")

    reader = csv.reader(decoded(), delimiter=delimiter)
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield cells, b"".join(held)
            held.clear()
    except csv.Error as error:
        raise DataError(f"{name_of(path)}, line {reader.line_num}: {error}") from None


def _lines(path: FilePath) -> Iterator[bytes]:
    return chain.from_iterable(bytes(block).splitlines(keepends=True) for block in line_blocks(path))


def _line_ends(block: memoryview) -> NDArray[np.intp]:
    """(lines,) the position of each line's last byte. A line ends in LF, CRLF or CR."""
    text = np.frombuffer(block, np.uint8)
    ends = np.flatnonzero(text <= CR)
    found = text.take(ends)
    if not (is_end := found == LF).all():
        ends = ends[is_end | (found == CR) & (text.take(ends + 1, mode="clip") != LF)]
    return ends
