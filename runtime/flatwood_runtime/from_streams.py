"""Scores Polars LazyFrames, Arrow readers and Arrow datasets, a batch of rows at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from flatwood_runtime.containers import library_of
from flatwood_runtime.errors import InputError, installed_input_error
from flatwood_runtime.schema import Schema

BATCH_CELLS = 1 << 20


def refuse(stream: Any) -> NoReturn:
    """The reader for a stream, which has no rows to give all at once."""
    raise TypeError(f"this method takes no {type(stream).__name__}; collect its rows into a table first")


def header_of_stream(stream: Any) -> list[str]:
    """The names of its columns. Finding them reads no row."""
    if library_of(type(stream)) == "polars":
        return list(stream.collect_schema())
    return list(_schema_of(stream).names)


def batches_of(stream: Any, columns: Sequence[str]) -> Iterator[Any]:
    """Tables of bounded size, at least one, with these columns. A reader also gives its others."""
    size = max(BATCH_CELLS // max(len(columns), 1), 64)
    if library_of(type(stream)) == "polars":
        from polars import nth  # by position, since a name such as "*" would be taken for a pattern

        places = {name: at for at, name in enumerate(header_of_stream(stream))}
        yield from _of_polars(stream.select(nth([places[name] for name in columns])), size)
        return
    batches, is_empty = stream, True
    if hasattr(stream, "scanner"):
        batches = stream.to_batches(columns=list(columns), batch_size=size, **_on_demand(stream))
    elif hasattr(stream, "to_batches"):
        batches = stream.to_batches()
    for batch in batches:
        for start in range(0, len(batch), size):
            yield batch.slice(start, size)
            is_empty = False
    if is_empty:
        yield _schema_of(stream).empty_table()


def score_stream(schema: Schema, stream: Any, score: Callable[[Any], Any]) -> Any:
    """The answers for all its rows, which alone are held in memory."""
    header, names = header_of_stream(stream), schema.names or ()
    read = [name for column, name in enumerate(names) if column not in schema.ignored]
    parts, n_rows = [], 0
    for batch in batches_of(stream, read if read and set(read) <= set(header) else header):
        try:
            parts.append(score(batch))
        except installed_input_error() as error:
            if error.row is None:
                raise
            raise InputError(error.problem, n_rows + error.row, error.column, error.name) from None
        n_rows += len(batch)
    if isinstance(parts[0], list):  # an array for each target
        return [np.concatenate(each) for each in zip(*parts, strict=True)]
    return np.concatenate(parts)


def _on_demand(dataset: Any) -> dict[str, Any]:
    """By default Arrow reads a dataset faster than it is scored, and holds all that it has read."""
    from pyarrow.dataset import ParquetFileFormat, ParquetFragmentScanOptions

    options: dict[str, Any] = {"use_threads": False, "batch_readahead": 0, "fragment_readahead": 1}
    if isinstance(getattr(dataset, "format", None), ParquetFileFormat):
        own = dataset.format.default_fragment_scan_options
        if own.equals(ParquetFragmentScanOptions()):  # others may hold keys to decrypt with
            options["fragment_scan_options"] = ParquetFragmentScanOptions(pre_buffer=False)
    return options


def _schema_of(stream: Any) -> Any:
    return stream.projected_schema if hasattr(stream, "projected_schema") else stream.schema


def _of_polars(frame: Any, size: int) -> Iterator[Any]:
    if not hasattr(frame, "collect_batches"):
        raise TypeError("streaming a LazyFrame needs Polars 1.34 or later; upgrade it, or call collect()")
    is_empty = True
    for batch in frame.collect_batches(chunk_size=size):
        yield batch
        is_empty = False
    if is_empty:
        yield frame.clear().collect()
