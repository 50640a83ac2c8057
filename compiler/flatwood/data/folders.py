"""A folder of part files, as Spark, Hive and PyArrow write them."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from flatwood.data.files import FilePath
from flatwood.data.streams import STANDARD_INPUT, Stream
from flatwood.errors import DataError

NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# Beside such a log, the folder also holds files whose rows were deleted or replaced.
TABLE_LOGS = {"_delta_log": "a Delta Lake", ".hoodie": "a Hudi"}


def streams_in(path: FilePath, keep: Sequence[str] = ()) -> Iterator[Stream]:
    """The file itself, or each data file below a folder, in the order of their names."""
    if path == STANDARD_INPUT or not Path(path).is_dir():
        yield Stream(path, keep)
        return
    for file, partition in _files(Path(path), {}):
        yield Stream(file, keep, partition)


def _files(folder: Path, partition: dict[str, str | None]) -> Iterator[tuple[Path, dict[str, str | None]]]:
    for log, kind in TABLE_LOGS.items():
        if (folder / log).exists():
            raise DataError(
                f"{folder} is {kind} table, whose files hold old rows too; "
                "export it to Parquet, or give flatwood.predict an Arrow reader of it"
            )
    for path in sorted(folder.iterdir(), key=_in_counting_order):
        key, is_partition, value = path.name.partition("=")
        if path.is_dir() and is_partition and not key.startswith("."):
            cell = None if value == NULL_PARTITION else unquote(value)
            yield from _files(path, partition | {unquote(key): cell})
        elif path.name.startswith(("_", ".")) or path.suffix == ".crc":
            continue
        elif path.is_dir():
            yield from _files(path, partition)
        elif path.stat().st_size:  # a task that had no rows leaves an empty file
            yield path, partition


def _in_counting_order(path: Path) -> tuple[list[Any], str]:
    """So that part-2 comes before part-10."""
    pieces = re.split(r"([0-9]+)", path.name)
    return [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)], path.name
