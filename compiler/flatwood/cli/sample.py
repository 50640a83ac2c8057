"""`flatwood sample`"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from flatwood.cli.judged import QueryOption
from flatwood.errors import DataError

TABLE_SUFFIXES = {".csv", ".tsv"}


def command(
    n: Annotated[int, typer.Option("-n", min=1, help="How many lines or queries to keep.")],
    file: Annotated[Path, typer.Argument(help="Text, perhaps compressed. Default: standard input.")] = Path(
        "-"
    ),
    by_query: Annotated[bool, typer.Option("--by-query", help="Keep whole queries.")] = False,
    query: QueryOption = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Repeat a sample. Default: a new one.")] = None,
) -> None:
    """Print a uniform sample of lines or queries, in their order. A .csv or .tsv file keeps its header."""
    from flatwood.data import reservoir

    if file.suffix.lower() == ".parquet":
        raise DataError(f"{file} has no lines to sample; convert it to CSV first")
    if TABLE_SUFFIXES.intersection(map(str.lower, file.suffixes[-2:])):
        records = sample_table(file, n, by_query, query, seed)
    elif by_query:
        from flatwood.data.queries import read_query_sizes, side_file_of

        side_file = side_file_of(file)
        rows = reservoir.svmlight_rows(file, list(read_query_sizes(side_file)) if side_file else None)
        records = reservoir.sample_groups(rows, n, seed)
    else:
        records = reservoir.sample_lines(file, n, seed)
    sys.stdout.buffer.writelines(records)
    sys.stdout.buffer.flush()


def sample_table(file: Path, n: int, by_query: bool, query: str | None, seed: int | None) -> list[bytes]:
    from flatwood.data import reservoir
    from flatwood.data.csv_header import first_record
    from flatwood.data.csv_rows import text_blocks
    from flatwood.data.judged import QUERY_NAMES, find_role

    records = reservoir.table_rows(file, first_record(next(text_blocks(file)).text, str(file)).delimiter)
    names, header = next(records, ([], b""))
    column = names.index(find_role(names, query, "query", QUERY_NAMES, str(file))) if by_query else 0

    def rows() -> Iterator[tuple[bytes, bytes]]:
        for number, (cells, text) in enumerate(records, 1):
            if column >= len(cells):
                raise DataError(f"{file}, row {number}: expected {len(names)} cells, got {len(cells)}")
            yield (cells[column].strip() if by_query else str(number)).encode(), text

    return [header, *reservoir.sample_groups(rows(), n, seed)]
