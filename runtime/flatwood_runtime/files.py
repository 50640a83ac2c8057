"""Looks inside a compiled file without running it: finds its description, and detects damage."""

from __future__ import annotations

import json
import os
import platform
import struct
import sys
import zlib
from pathlib import Path
from typing import Any

from flatwood_runtime import elf
from flatwood_runtime.abi import FORMAT_VERSION
from flatwood_runtime.description import Description, summarise
from flatwood_runtime.float_mode import in_standard_mode

# The description is stored as MARKER, a checksum, the JSON and a NUL. No UTF-8 text holds the marker.
MARKER = b"\xffflatwood\xfe"
UNSEALED = b"unsealed"
JSON_OFFSET = len(MARKER) + len(UNSEALED)

_MACH_O = b"\xcf\xfa\xed\xfe"
_MACHINES = {62: "x86_64", 183: "aarch64", 0x01000007: "x86_64", 0x0100000C: "aarch64"}


class LoadError(ValueError):
    """The file is not a whole compiled model that this machine and this release can run."""


def is_library(start: bytes) -> bool:
    """Whether a file that starts with these bytes is a shared library, and so no model file."""
    return start.startswith((elf.MAGIC, _MACH_O))


def read_info(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The `info` of a compiled file for any target, with "target" in place of "isa"."""
    image = Path(path).read_bytes()
    return summarise(check_image(image, os.fspath(path))) | {"target": target_of(image)}


def seal(path: str | os.PathLike[str]) -> None:
    """Store a checksum in a newly linked file. Mach-O files are left alone: theirs is the signature."""
    with Path(path).open("r+b") as file:
        image = file.read()
        if image.startswith(elf.MAGIC):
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
    if image.startswith(elf.MAGIC) and image[4:6] in (b"\2\1", b"\2", b"") and not _is_complete(image):
        raise LoadError(f"{name} is truncated or damaged: parts lie past its {len(image):,} bytes; {remedy}")
    start = image.find(MARKER)
    if start < 0:
        raise LoadError(f"{name} is damaged, or a library that flatwood did not compile; {remedy}")
    place = start + len(MARKER)
    checksum = image[place : start + JSON_OFFSET]
    try:
        whole = checksum == UNSEALED or checksum == _checksum(image, place)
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


def check_loadable(image: bytes, name: str) -> Description:
    """As `check_image`, for a file that must run on this machine."""
    description = check_image(image, name)
    machine = platform.machine().replace("arm64", "aarch64")
    host = f"{machine}-{'macos' if sys.platform == 'darwin' else sys.platform}"
    if (target := target_of(image)) != host:
        raise LoadError(f"{name} was built for {target}, and this is {host}; compile it with --target {host}")
    return description


def target_of(image: bytes) -> str:
    """The processor and system that a checked file is for, such as "aarch64-linux"."""
    field, system = (image[18:20], "linux") if image.startswith(elf.MAGIC) else (image[4:8], "macos")
    return f"{_MACHINES.get(int.from_bytes(field, 'little'), 'unknown')}-{system}"


def _is_complete(image: bytes) -> bool:
    """Whether all that the system maps is there. Touching a page that is not would end the process."""
    try:
        segments = elf.segments(image)
    except (struct.error, OverflowError):
        return False
    return all(s.offset + s.file_size <= len(image) for s in segments if s.kind == elf.PT_LOAD)


def _checksum(image: bytes, place: int) -> bytes:
    """The CRC-32 of all that the system maps, but for the checksum at `place` and what `strip` rewrites."""
    segments = elf.segments(image)
    headers_end = elf.HEADER.size + len(segments) * elf.SEGMENT.size
    view = memoryview(image)
    crc = zlib.crc32(elf.header(image).identity)
    for segment in segments:
        layout = segment.kind, segment.flags, segment.address, segment.file_size, segment.memory_size
        crc = zlib.crc32(struct.pack("<5Q", *layout), crc)
        if segment.kind == elf.PT_LOAD:
            start, end = max(segment.offset, headers_end), segment.offset + segment.file_size
            if start <= place < end:
                crc = zlib.crc32(view[start:place], crc)
                start = place + len(UNSEALED)
            crc = zlib.crc32(view[start:end], crc)
    return b"%08x" % crc
