"""`flatwood sample`"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from flatwood.cli.options import HeaderOption, QueryOption, data_file


def command(
    n: Annotated[int, typer.Option("-n", min=1, help="How many lines or queries to keep.")],
    file: Annotated[Path, typer.Argument(help="Text, perhaps compressed. Default: standard input.")] = Path(
        "-"
    ),
    by_query: Annotated[bool, typer.Option("--by-query", help="Keep whole queries.")] = False,
    query: QueryOption = None,
    header: HeaderOption = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Repeat a sample. Default: a new one.")] = None,
) -> None:
    """Print a uniform sample of lines or queries, in their order. A table keeps its header."""
    from flatwood.data.sampling import sample

    records = sample(data_file(file, header=header, query=query), n, by_query=by_query, seed=seed)
    sys.stdout.buffer.writelines(records)
    sys.stdout.buffer.flush()
