"""A uniform sample of a file's rows or queries, as text that the readers take again."""

import re
from collections.abc import Iterator
from itertools import chain, count, repeat

from flatwood.data.fields import Field
from flatwood.data.files import DataFile
from flatwood.data.names import QUERY_NAMES
from flatwood.data.queries import ids_in, plain_id, read_query_sizes, refuse_unused_side_files, side_file_of
from flatwood.data.reservoir import sample_groups, sample_lines
from flatwood.data.roles import find_role
from flatwood.data.streams import Stream
from flatwood.data.svmlight import read_blocks
from flatwood.data.tables import is_plainly_a_table, open_table
from flatwood.errors import DataError, UsageError


def sample(data: DataFile, size: int, by_query: bool, seed: int | None) -> list[bytes]:
    """The records in the file's order, each with its line end. A table's header comes first."""
    if data.query is not None and not by_query:
        raise UsageError("--query names the column for --by-query; pass both or neither")
    refuse_unused_side_files(data.path)
    stream = Stream(data.path)
    if stream.format == "parquet":
        raise DataError(f"{stream.name} has no lines to sample; convert it to CSV first")
    if stream.format == "csv" and (by_query or data.header or is_plainly_a_table(stream, data)):
        return _sample_table(stream, data, size, by_query, seed)
    data.refuse_columns()
    return sample_groups(_svmlight_rows(stream), size, seed) if by_query else sample_lines(stream, size, seed)


def _sample_table(stream: Stream, data: DataFile, size: int, by_query: bool, seed: int | None) -> list[bytes]:
    table, numbers = open_table(stream, data), count()
    column = find_role(table, range(len(table.names)), data.query, "query", QUERY_NAMES) if by_query else 0

    def rows() -> Iterator[tuple[bytes, bytes]]:
        for block in table.read([Field(table.names[column], "verbatim")], [column]):
            ids = map(plain_id, ids_in(block, 0)) if by_query else (b"%d" % n for n in numbers)
            yield from zip(ids, map(str.encode, block.records()), strict=False)

    return [table.header_text.encode(), *sample_groups(rows(), size, seed)]


def _svmlight_rows(stream: Stream) -> Iterator[tuple[bytes, bytes]]:
    """Each row's query and line. If the queries are in a side file, the line gets a `qid:` of its own."""
    side_file = side_file_of(stream.path)
    sizes = read_query_sizes(side_file) if side_file else ()
    side_ids = chain.from_iterable(repeat(b"%d" % query, size) for query, size in enumerate(sizes))
    used_side_file = False
    for block in read_blocks(stream, first_feature=0):
        for row, (query, line) in enumerate(zip(block.queries, block.records(), strict=True)):
            if query:
                yield plain_id(query), line
            elif query := next(side_ids, b""):
                used_side_file = True
                yield query, re.sub(rb"[^\s#]+", rb"\g<0> qid:" + query, line, count=1)
            else:
                raise DataError(f"{block.place(row)}: the row has no qid:, and no .query file counts it")
    if used_side_file and next(side_ids, None):
        raise DataError(f"{stream.name} has fewer rows than its .query file counts")
