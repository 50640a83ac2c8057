"""Parquet files, a block of rows at a time. Their columns keep the types that they were saved with."""

import os
from collections.abc import Iterator, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.parquet

from flatwood.data.files import DataFile
from flatwood.data.tables.fields import Field, TableBlock, find_columns, names_of
from flatwood.data.tables.table import Table
from flatwood.errors import DataError, Place

BLOCK_CELLS = 1 << 20


class ParquetTable(Table):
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

    def _blocks(self, fields: Sequence[Field], positions: Sequence[int | None]) -> Iterator[TableBlock]:
        wanted, n_rows = list(dict.fromkeys(self.names[at] for at in positions if at is not None)), 0
        find_columns(self.names, wanted, self.place)  # PyArrow picks columns by name, so none may repeat
        try:
            for batch in self._file.iter_batches(max(BLOCK_CELLS // len(fields), 64), columns=wanted):
                nulls = pa.nulls(len(batch), pa.float64())
                columns = [nulls if at is None else batch[self.names[at]] for at in positions]
                if len(batch):
                    yield TableBlock(pa.table(columns, names=names_of(fields)), partial(self._place, n_rows))
                n_rows += len(batch)
        except (pa.ArrowException, OSError) as error:
            raise DataError(f"{self.place} is damaged below row {n_rows:,}: {error}") from None

    def _place(self, n_rows_above: int, row: int) -> Place:
        return Place(self.place.file, row=n_rows_above + row + 1)
