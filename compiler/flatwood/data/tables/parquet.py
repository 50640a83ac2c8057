"""Parquet files, a block of rows at a time. Their columns keep the types that they were saved with."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from flatwood.data.files import DataFile
from flatwood.data.tables.ahead import read_ahead
from flatwood.data.tables.batches import BatchTable
from flatwood.data.tables.fields import Field, TableBlock
from flatwood.errors import DataError, Place

BLOCK_CELLS = 1 << 20


class ParquetTable(BatchTable):
    """A Parquet file, of which only the wanted columns are read."""

    def __init__(self, data: DataFile) -> None:
        path = os.fspath(data.path)
        try:
            self._file = pyarrow.parquet.ParquetFile(pa.OSFile(path), buffer_size=1 << 16, pre_buffer=False)
        except (pa.ArrowException, OSError) as error:
            raise DataError(f"{path} is damaged or cut short: {error}") from None
        schema = self._file.schema_arrow
        super().__init__(data, schema.names, len(schema.names), Place(path))
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        self.index |= {position for position, name in enumerate(self.names) if name in index}

    def read(self, fields: Sequence[Field], positions: Sequence[int | None]) -> Iterator[TableBlock]:
        """See `Table.read`. Looking for totals takes as long as decoding, so each has its own thread."""
        return read_ahead(super().read(fields, positions))

    def _batches(self, columns: list[str], width: int) -> Iterator[Any]:
        n_rows = 0
        try:
            for batch in read_ahead(self._file.iter_batches(max(BLOCK_CELLS // width, 64), columns=columns)):
                yield batch
                n_rows += len(batch)
        except (pa.ArrowException, OSError) as error:
            raise DataError(f"{self.place} is damaged below row {n_rows:,}: {error}") from None
