"""Reads FlatBuffers tables by field number, within the bounds of their buffer."""

import struct
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from flatwood.ir.arrays import ensure


class Buffer:
    """The bytes of a FlatBuffer, with every read held to their bounds."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        # Offsets can point at the same bytes again and again, which would make a small file huge.
        self._allowance = 2 * len(content)

    def root(self) -> "Record":
        """Return the outermost table."""
        return Record(self, self.follow(0))

    def number(self, code: str, at: int) -> Any:
        """Read one little-endian value, of a `struct` code, at an offset."""
        ensure(0 <= at <= len(self.content) - struct.calcsize(code), "an offset points outside it")
        return struct.unpack_from("<" + code, self.content, at)[0]

    def follow(self, at: int) -> int:
        """Return the place that the offset stored here points to."""
        return int(at + self.number("I", at))

    def vector(self, at: int, dtype: DTypeLike) -> Any:
        """Read a count and that many values, without copying them."""
        count = self.number("I", at)
        size = count * np.dtype(dtype).itemsize
        self._allowance -= size
        ensure(at + 4 + size <= len(self.content) and self._allowance >= 0, "a list runs past its end")
        return np.frombuffer(self.content, dtype, count, at + 4)


class Record:
    """One table. A field that is absent has its default, or is empty."""

    def __init__(self, buffer: Buffer, start: int) -> None:
        self._buffer, self._start = buffer, start
        self._layout = start - buffer.number("i", start)
        self.n_fields: int = buffer.number("H", self._layout) // 2 - 2

    def number(self, field: int, code: str, default: float = 0) -> Any:
        """Read a scalar field, of a `struct` code."""
        at = self._place(field)
        return default if at is None else self._buffer.number(code, at)

    def array(self, field: int, dtype: DTypeLike) -> Any:
        """Read a vector of scalars."""
        at = self._place(field)
        return np.zeros(0, dtype) if at is None else self._buffer.vector(self._buffer.follow(at), dtype)

    def text(self, field: int) -> str:
        """Read a UTF-8 string."""
        return bytes(self.array(field, np.uint8)).decode()

    def record(self, field: int) -> "Record":
        """Read a table, which must be there."""
        at = self._place(field)
        ensure(at is not None, "a part of it is missing")
        return Record(self._buffer, self._buffer.follow(at or 0))

    def records(self, field: int) -> list["Record"]:
        """Read a vector of tables."""
        return [Record(self._buffer, start) for start in self._targets(field)]

    def texts(self, field: int) -> list[str]:
        """Read a vector of strings."""
        return [bytes(self._buffer.vector(start, np.uint8)).decode() for start in self._targets(field)]

    def _targets(self, field: int) -> list[int]:
        at = self._place(field)
        if at is None:
            return []
        start = self._buffer.follow(at)
        offsets = self._buffer.vector(start, "<u4").tolist()
        return [start + 4 * (1 + index) + offset for index, offset in enumerate(offsets)]

    def _place(self, field: int) -> int | None:
        offset = self._buffer.number("H", self._layout + 4 + 2 * field) if field < self.n_fields else 0
        return self._start + offset if offset else None
