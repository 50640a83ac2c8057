"""Looks inside a compiled file without running it: finds its description, and detects damage."""

from __future__ import annotations

import json
import os
import struct
import zlib
from pathlib import Path
from typing import Any, NamedTuple

from flatwood_runtime.description import FORMAT_VERSION, Description, summarise
from flatwood_runtime.float_mode import in_standard_mode

# The description is stored as MARKER, a checksum, the JSON and a NUL. No UTF-8 text holds the marker.
MARKER = b"\xffflatwood\xfe"
UNSEALED = b"unsealed"
JSON_OFFSET = len(MARKER) + len(UNSEALED)

_ELF = b"\x7fELF"
_MACH_O = b"\xcf\xfa\xed\xfe"
_ELF_HEADER = struct.Struct("<16sHHIQQQIHHH6x")
_PROGRAM_HEADER = struct.Struct("<IIQQ8xQQ8x")
_PT_LOAD = 1
_MACHINES = {62: "x86_64", 183: "aarch64", 0x01000007: "x86_64", 0x0100000C: "aarch64"}


class LoadError(ValueError):
    """The file is not a whole compiled model that this machine and this release can run."""


class _Segment(NamedTuple):
    kind: int
    flags: int
    offset: int
    address: int
    file_size: int
    memory_size: int


def is_library(start: bytes) -> bool:
    """Whether a file that starts with these bytes is a shared library, and so no model file."""
    return start.startswith((_ELF, _MACH_O))


def read_info(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The `info` of a compiled file for any target, with "target" in place of "isa"."""
    image = Path(path).read_bytes()
    return summarise(check_image(image, os.fspath(path))) | {"target": target_of(image)}


def seal(path: str | os.PathLike[str]) -> None:
    """Store a checksum in a newly linked file. Mach-O files are left alone: theirs is the signature."""
    with Path(path).open("r+b") as file:
        image = file.read()
        if image.startswith(_ELF):
            place = image.index(MARKER) + len(MARKER)
            file.seek(place)
            file.write(_checksum(image, place))


@in_standard_mode  # for the description's decimal numbers
def check_image(image: bytes, name: str) -> Description:
    """The description in a file's bytes, once they are known to be whole."""
    if not is_library(image):
        found = "is not a compiled model" if image else "is empty"
        raise LoadError(f"{name} {found}; make one with `flatwood compile MODEL -o OUT`")
    remedy = "copy or compile it again"
    if image.startswith(_ELF) and image[4:6] in (b"\2\1", b"\2", b"") and not _is_complete(image):
        raise LoadError(f"{name} is truncated or damaged: parts lie past its {len(image):,} bytes; {remedy}")
    start = image.find(MARKER)
    if start < 0:
        raise LoadError(f"{name} is damaged, or a library that flatwood did not compile; {remedy}")
    checksum = image[start + len(MARKER) : start + JSON_OFFSET]
    try:
        whole = checksum == UNSEALED or checksum == _checksum(image, start + len(MARKER))
        description = json.loads(image[start + JSON_OFFSET : image.index(0, start + JSON_OFFSET)])
        version = int(description["format"])
    except (ValueError, LookupError, TypeError, struct.error):
        raise LoadError(f"{name} is damaged: its description cannot be read; {remedy}") from None
    if version > FORMAT_VERSION:
        raise LoadError(
            f"{name} has format version {version}, and this release reads up to {FORMAT_VERSION}; "
            "upgrade flatwood-runtime"
        )
    if not whole:
        raise LoadError(f"{name} is damaged: it does not match its checksum; {remedy}")
    return dict(description)


def target_of(image: bytes) -> str:
    """The processor and system that a checked file is for, such as "aarch64-linux"."""
    field, system = (image[18:20], "linux") if image.startswith(_ELF) else (image[4:8], "macos")
    return f"{_MACHINES.get(int.from_bytes(field, 'little'), 'unknown')}-{system}"


def _segments(image: bytes) -> tuple[list[_Segment], int]:
    """An ELF file's program headers, and where they end."""
    _, _, _, _, _, start, _, _, _, size, count = _ELF_HEADER.unpack_from(image)
    headers = [_PROGRAM_HEADER.unpack_from(image, start + i * size) for i in range(count)]
    return [_Segment(*header) for header in headers], start + count * size


def _is_complete(image: bytes) -> bool:
    """Whether all that the system maps is there. Touching a page that is not would end the process."""
    try:
        segments, _ = _segments(image)
    except (struct.error, OverflowError):
        return False
    return all(s.offset + s.file_size <= len(image) for s in segments if s.kind == _PT_LOAD)


def _checksum(image: bytes, place: int) -> bytes:
    """The CRC-32 of all that the system maps, but for the checksum at `place` and what `strip` rewrites."""
    segments, headers_end = _segments(image)
    view = memoryview(image)
    crc = zlib.crc32(view[:32])
    for segment in segments:
        layout = segment.kind, segment.flags, segment.address, segment.file_size, segment.memory_size
        crc = zlib.crc32(struct.pack("<5Q", *layout), crc)
        if segment.kind == _PT_LOAD:
            start, end = max(segment.offset, headers_end), segment.offset + segment.file_size
            if start <= place < end:
                crc = zlib.crc32(view[start:place], crc)
                start = place + len(UNSEALED)
            crc = zlib.crc32(view[start:end], crc)
    return b"%08x" % crc
