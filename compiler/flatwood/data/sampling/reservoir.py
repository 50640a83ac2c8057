"""Uniform samples of a stream's lines or queries, in one pass and in memory for twice the sample.

Every line or query gets a random key, and the sample is those with the lowest keys. A query's key
is a hash of its id, so all its rows get the same one wherever they lie.
"""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from flatwood.data.streams import Stream

CR, LF = b"\r\n"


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
        """Offer records, each with its key."""
        self._keys += keys
        self._records += records
        if len(self._keys) > self._room:
            self.sample()

    def sample(self) -> list[bytes]:
        """The sample so far. Records that have dropped out of it are freed."""
        keys = np.array(self._keys)
        if len(distinct := np.unique(keys)) > self._size:
            self.bound = float(distinct[self._size - 1])
            kept = np.flatnonzero(keys <= self.bound)
            self._keys, self._records = keys[kept].tolist(), [self._records[i] for i in kept.tolist()]
        self._room = 2 * max(self._size, len(self._keys))
        return self._records


def sample_lines(stream: Stream, size: int, seed: int | None = None) -> list[bytes]:
    """`size` of the lines, each as it is and with its line end."""
    reservoir, rng = Reservoir(size), np.random.default_rng(seed)
    for block in stream.blocks():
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
            digest = blake2b(group, digest_size=8, salt=salt)
            last_id, key = group, int.from_bytes(digest.digest()) / 2**64
        if key <= reservoir.bound:
            reservoir.add([key], [record])
    return reservoir.sample()


def _line_ends(block: memoryview) -> NDArray[np.intp]:
    """(lines,) the position of each line's last byte. A line ends in LF, CRLF or CR."""
    text = np.frombuffer(block, np.uint8)
    ends = np.flatnonzero(text <= CR)
    found = text.take(ends)
    if not (is_end := found == LF).all():
        ends = ends[is_end | (found == CR) & (text.take(ends + 1, mode="clip") != LF)]
    return ends
