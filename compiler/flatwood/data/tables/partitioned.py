"""One file of a folder, with the columns that its path gives, as in `town=Oslo/part-0.parquet`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from flatwood.data.tables.csv_cells import CellError, read_cells
from flatwood.data.tables.fields import Field, TableBlock
from flatwood.data.tables.table import Table
from flatwood.errors import DataError, Place


class PartitionedTable(Table):
    """The file's own columns, and then those of its path, which are read as the cells of a CSV file are."""

    def __init__(self, part: Table, partition: Mapping[str, str | None]) -> None:
        added = {name: cell for name, cell in partition.items() if name not in part.names}
        super().__init__(part.data, [*part.names, *added], 0, part.place)
        self._part, self._cells = part, dict(enumerate(added.values(), len(part.names)))
        self.has_header, self.is_ordered = part.has_header, part.is_ordered
        # They have no place among the others, so a model without names takes none as a feature.
        self.index = part.index | self._cells.keys()

    def add_keys(self, names: Iterable[str]) -> None:
        """Add them to the file's own columns too, at the same positions."""
        super().add_keys(names)
        self._part.names = self.names

    def _kept_values(self, column: Any, position: int) -> Any:
        return column if position in self._cells else self._part._kept_values(column, position)

    def _blocks(self, fields: Sequence[Field], positions: Sequence[int | None]) -> Iterator[TableBlock]:
        pairs = list(zip(fields, positions, strict=True))
        values = {i: self._value(field, at) for i, (field, at) in enumerate(pairs) if at in self._cells}
        own = [replace(field, kind="ignored") if i in values else field for i, field in enumerate(fields)]
        for block in self._part._blocks(own, [None if at in self._cells else at for at in positions]):
            table = block.table
            for i, value in values.items():
                table = table.set_column(i, table.column_names[i], pa.repeat(value, len(table)))
            yield replace(block, table=table)

    def _value(self, field: Field, position: Any) -> Any:
        try:
            return read_cells(pa.array([self._cells[position]], pa.string()), field, ".", False)[0]
        except CellError as error:
            raise DataError.at(Place(self.place.file, column=self.names[position]), error.args[1]) from None
