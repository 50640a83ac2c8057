"""Makes the system's loader refuse a truncated library.

Python hands a file to the loader unchecked, and the loader ends the process when it touches a page that is
not there. But it reads the program headers first, and reports if it cannot. So they go to the very end.
"""

from pathlib import Path

from flatwood_runtime import elf


def move_headers_to_end(library: Path) -> None:
    with library.open("r+b") as file:
        image = file.read()
        if not image.startswith(elf.MAGIC):
            return
        segments = elf.segments(image)
        old_end = elf.HEADER.size + len(segments) * elf.SEGMENT.size
        # `strip` fails on a segment that holds the file's header without the program headers.
        moved = [_from(old_end, segment) for segment in segments if segment.kind != elf.PT_PHDR]
        file.write(bytes(-len(image) % 8))
        header = elf.header(image)._replace(segments_offset=file.tell(), n_segments=len(moved))
        file.writelines(elf.SEGMENT.pack(*segment) for segment in moved)
        file.seek(0)
        file.write(elf.HEADER.pack(*header))


def _from(start: int, segment: elf.Segment) -> elf.Segment:
    """The segment without what it loads of the file's first `start` bytes."""
    if segment.kind != elf.PT_LOAD or segment.offset:
        return segment
    return segment._replace(
        offset=start,
        address=segment.address + start,
        physical_address=segment.physical_address + start,
        file_size=segment.file_size - start,
        memory_size=segment.memory_size - start,
    )
