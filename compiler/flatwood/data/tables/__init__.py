"""CSV, TSV, JSON Lines and Parquet files, in blocks of rows and bounded memory.

PyArrow is optional and slow to import, so the formats' modules are imported only once a table is opened.
"""

import re
from collections.abc import Sequence
from importlib.util import find_spec

from flatwood.data.files import DataFile
from flatwood.data.streams import LazyRows, Stream
from flatwood.data.tables.fields import Field
from flatwood.data.tables.table import Table
from flatwood.errors import DataError

__all__ = ["Table", "is_plainly_a_table", "open_table"]

TABLE_NAME = re.compile(r"\.(csv|tsv|jsonl|ndjson)(\.(gz|bz2|xz))?\Z", re.IGNORECASE)


def open_table(stream: Stream, data: DataFile, fields: Sequence[Field] = ()) -> Table:
    """Read a table's header.

    fields: the columns of the model that the table is for, if any. They help to tell the header.
    """
    if not find_spec("pyarrow"):
        raise DataError(f"reading {stream.name} needs PyArrow; run: pip install 'flatwood[tables]'")
    table = _open_format(stream, data, fields)
    if stream.partition:
        from flatwood.data.tables.partitioned import PartitionedTable

        table = PartitionedTable(table, stream.partition)
    table.keep(stream.keep)
    return table


def _open_format(stream: Stream, data: DataFile, fields: Sequence[Field]) -> Table:
    if isinstance(stream, LazyRows):
        from flatwood.data.tables.batches import LazyTable

        return LazyTable(stream.rows, data)
    if stream.format == "jsonl":
        from flatwood.data.tables.json_lines import JsonLinesTable

        return JsonLinesTable(stream, data)
    if stream.format == "parquet":
        from flatwood.data.tables.parquet import ParquetTable

        return ParquetTable(data)
    from flatwood.data.tables.csv_rows import CsvTable

    return CsvTable(stream, data, fields)


def is_plainly_a_table(stream: Stream, data: DataFile) -> bool:
    """Whether its name or a clear header shows a table, where plain lines of text would also do."""
    if TABLE_NAME.search(stream.name) or stream.format in ("parquet", "arrow"):
        return True
    if data.header is False or not find_spec("pyarrow"):
        return False
    from flatwood.data.tables.csv_layout import shows_a_header

    return shows_a_header(stream.head.decode(errors="replace"))
