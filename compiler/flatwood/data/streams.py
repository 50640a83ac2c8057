"""Line-oriented files as blocks of bytes: plain or compressed, on disk or from a pipe."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any, TypeAlias

from flatwood.errors import DataError

FilePath: TypeAlias = str | os.PathLike[str]

STANDARD_INPUT = "-"
BLOCK_BYTES = 1 << 20
MAX_LINE_BYTES = 1 << 26
DECOMPRESSORS: dict[tuple[bytes, ...], Callable[[Any], Any]] = {
    (b"\x1f\x8b",): gzip.open,
    (b"\xfd7zXZ\0",): lzma.open,
    tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)): bz2.open,
}


def name_of(path: FilePath) -> str:
    return "standard input" if os.fspath(path) == STANDARD_INPUT else os.fspath(path)


def line_blocks(path: FilePath) -> Iterator[memoryview]:
    """Blocks of whole lines, about BLOCK_BYTES each, without a byte order mark. "-" is standard input.

    Every block ends in LF or CR. A block is valid only until the next one is asked for.
    """
    buffer, held, is_first = bytearray(BLOCK_BYTES), 0, True
    with ExitStack() as stack:
        stream = _open(path, stack)
        while True:
            try:
                end = held + stream.readinto(memoryview(buffer)[held:])
            except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile) as error:
                raise DataError(f"{name_of(path)} is damaged or cut short: {error}") from error
            start = _start_of_text(buffer[: min(end, 3)], path) if is_first else 0
            is_first = False
            if end < len(buffer):
                if end > start and buffer[end - 1] not in b"\r\n":
                    buffer[end], end = ord("\n"), end + 1
                if end > start:
                    yield memoryview(buffer)[start:end]
                return
            # A CR in the last place may be the first half of a CRLF.
            cut = max(start, buffer.rfind(b"\n") + 1 or buffer.rfind(b"\r", 0, -1) + 1)
            if cut > start:
                yield memoryview(buffer)[start:cut]
            held = end - cut
            buffer[:held] = buffer[cut:]
            if held >= MAX_LINE_BYTES:
                raise DataError(f"{name_of(path)} has a line of over {MAX_LINE_BYTES >> 20} MB; is it text?")
            if held > len(buffer) // 2:
                buffer = buffer + bytes(len(buffer))


def _open(path: FilePath, stack: ExitStack) -> io.BufferedIOBase:
    stream: Any = sys.stdin.buffer
    if os.fspath(path) != STANDARD_INPUT:
        stream = stack.enter_context(open(path, "rb"))  # noqa: PTH123, SIM115
    if not hasattr(stream, "peek"):
        stream = io.BufferedReader(stream)
    head = stream.peek(10)
    for signatures, decompress in DECOMPRESSORS.items():
        if head.startswith(signatures):
            stream = stack.enter_context(decompress(stream))
    opened: io.BufferedIOBase = stream
    return opened


def _start_of_text(head: bytearray, path: FilePath) -> int:
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise DataError(f"{name_of(path)} is UTF-16 text; save it as UTF-8")
    return len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
