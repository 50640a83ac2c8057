"""Tables that come as Arrow batches, whose columns have their types: LazyFrames, readers and datasets."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from flatwood.data.files import DataFile
from flatwood.data.tables.fields import Field, TableBlock, find_columns, names_of
from flatwood.data.tables.table import Table
from flatwood.errors import Place
from flatwood_runtime.from_streams import batches_of, header_of_stream


class BatchTable(Table):
    """A table of which only the wanted columns are read."""

    def _blocks(self, fields: Sequence[Field], positions: Sequence[int | None]) -> Iterator[TableBlock]:
        wanted, n_rows = list(dict.fromkeys(self.names[at] for at in positions if at is not None)), 0
        find_columns(self.names, wanted, self.place)  # PyArrow picks columns by name, so none may repeat
        for batch in self._batches(wanted, len(fields)):
            nulls = pa.nulls(len(batch), pa.float64())
            columns = [nulls if at is None else batch[self.names[at]] for at in positions]
            if len(batch):
                yield TableBlock(pa.table(columns, names=names_of(fields)), partial(self._place, n_rows))
            n_rows += len(batch)

    @abstractmethod
    def _batches(self, columns: list[str], width: int) -> Iterator[Any]:
        """Batches that hold these columns, and that stay small when they are made `width` columns wide."""

    def _place(self, n_rows_above: int, row: int) -> Place:
        return Place(self.place.file, row=n_rows_above + row + 1)


class LazyTable(BatchTable):
    """A Polars LazyFrame, or an Arrow reader, dataset or scanner."""

    def __init__(self, rows: Any, data: DataFile) -> None:
        self._rows, names = rows, header_of_stream(rows)
        super().__init__(data, names, len(names), Place(str(data.path)))

    def _batches(self, columns: list[str], width: int) -> Iterator[Any]:
        return (
            each.to_arrow() if hasattr(each, "to_arrow") else each for each in batches_of(self._rows, columns)
        )

    def _place(self, n_rows_above: int, row: int) -> Place:
        return Place(row=n_rows_above + row)
