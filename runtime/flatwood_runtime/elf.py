"""The headers and checksum of a 64-bit, little-endian ELF file. Reading too far raises `struct.error`."""

from __future__ import annotations

import struct
import zlib
from typing import NamedTuple

MAGIC = b"\x7fELF"
HEADER = struct.Struct("<32sQ16sH6s")
SEGMENT = struct.Struct("<IIQQQQQQ")
PT_LOAD, PT_PHDR = 1, 6
_CHECKSUM_SIZE = 8


class Header(NamedTuple):
    """The file's header. `identity` is its kind and processor; the `other` fields are of no concern here."""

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
    """The header at the start of the file."""
    return Header(*HEADER.unpack_from(image))


def segments(image: bytes) -> list[Segment]:
    """The program headers, wherever in the file they are."""
    _, start, _, count, _ = header(image)
    return [Segment(*SEGMENT.unpack_from(image, start + i * SEGMENT.size)) for i in range(count)]


def is_truncated(image: bytes) -> bool:
    """Whether this is such a file, and lacks a part that the system maps. Touching that is fatal."""
    if not image.startswith(MAGIC) or image[4:6] not in (b"\2\1", b"\2", b""):
        return False
    try:
        return any(s.offset + s.file_size > len(image) for s in segments(image) if s.kind == PT_LOAD)
    except (struct.error, OverflowError):
        return True


def checksum(image: bytes, place: int) -> bytes:
    """The CRC-32 of all that the system maps, but for the checksum at `place` and what `strip` rewrites."""
    all_segments, view = segments(image), memoryview(image)
    headers_end = HEADER.size + len(all_segments) * SEGMENT.size
    crc = zlib.crc32(header(image).identity)
    for segment in all_segments:
        layout = segment.kind, segment.flags, segment.address, segment.file_size, segment.memory_size
        crc = zlib.crc32(struct.pack("<5Q", *layout), crc)
        if segment.kind == PT_LOAD:
            start, end = max(segment.offset, headers_end), segment.offset + segment.file_size
            if start <= place < end:
                crc = zlib.crc32(view[start:place], crc)
                start = place + _CHECKSUM_SIZE
            crc = zlib.crc32(view[start:end], crc)
    return b"%0*x" % (_CHECKSUM_SIZE, crc)
