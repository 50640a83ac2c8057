"""Universal Binary JSON, as far as XGBoost writes it. Arrays of one type become NumPy arrays."""

import struct
from typing import Any

import numpy as np

from flatwood.ir.arrays import ensure

# By marker: the code that both `struct` and NumPy use.
_NUMBERS = {b"i": ">b", b"U": ">B", b"I": ">h", b"l": ">i", b"L": ">q", b"d": ">f", b"D": ">d"}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}


def loads(content: bytes) -> Any:
    """Parse one UBJSON document, which must fill the bytes."""
    reader = _Reader(content)
    document = reader.value()
    ensure(reader.at == len(content), "something follows its end")
    return document


class _Reader:
    def __init__(self, content: bytes) -> None:
        self._content = content
        self.at = 0

    def value(self) -> Any:
        marker = self._take(1)
        if marker in _NUMBERS:
            return struct.unpack(_NUMBERS[marker], self._take(struct.calcsize(_NUMBERS[marker])))[0]
        if marker == b"S":
            return self._text()
        if marker == b"[":
            return self._array()
        if marker == b"{":
            members = {}
            while not self._skip(b"}"):
                key = self._text()
                members[key] = self.value()
            return members
        ensure(marker in _CONSTANTS, f"byte {self.at - 1} starts no UBJSON value")
        return _CONSTANTS[marker]

    def _array(self) -> Any:
        if self._skip(b"$"):
            marker = self._take(1)
            ensure(marker in _NUMBERS and self._skip(b"#"), f"byte {self.at} starts no array of numbers")
            dtype = np.dtype(_NUMBERS[marker])
            return np.frombuffer(self._take(self._count() * dtype.itemsize), dtype)
        if self._skip(b"#"):
            return [self.value() for _ in range(self._count())]
        items = []
        while not self._skip(b"]"):
            items.append(self.value())
        return items

    def _text(self) -> str:
        return self._take(self._count()).decode()

    def _count(self) -> int:
        count = self.value()
        ensure(type(count) is int and count >= 0, "a length is not a whole number")
        return int(count)

    def _skip(self, marker: bytes) -> bool:
        found = self._content.startswith(marker, self.at)
        self.at += found
        return found

    def _take(self, count: int) -> bytes:
        self.at += count
        ensure(self.at <= len(self._content), "it is cut short")
        return self._content[self.at - count : self.at]
