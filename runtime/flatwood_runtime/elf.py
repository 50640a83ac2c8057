"""The headers of a 64-bit, little-endian ELF file. Reading past its end raises `struct.error`."""

from __future__ import annotations

import struct
from typing import NamedTuple

MAGIC = b"\x7fELF"
HEADER = struct.Struct("<32sQ16sH6s")
SEGMENT = struct.Struct("<IIQQQQQQ")
PT_LOAD, PT_PHDR = 1, 6


class Header(NamedTuple):
    """identity: the kind of file and its processor. The two `other` fields are of no concern here."""

    identity: bytes
    segments_offset: int
    other: bytes
    n_segments: int
    other_end: bytes


class Segment(NamedTuple):
    """A program header."""

    kind: int
    flags: int
    offset: int
    address: int
    physical_address: int
    file_size: int
    memory_size: int
    alignment: int


def header(image: bytes) -> Header:
    return Header(*HEADER.unpack_from(image))


def segments(image: bytes) -> list[Segment]:
    _, start, _, count, _ = header(image)
    return [Segment(*SEGMENT.unpack_from(image, start + i * SEGMENT.size)) for i in range(count)]
