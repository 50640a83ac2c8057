"""The `flatwood sample` command."""

import sys
from typing import Annotated

import typer

import flatwood
from flatwood.cli.options import with_data_options
from flatwood.data.files import DataFile, as_file

STDIN = DataFile("-")


@with_data_options("query", "header")
def command(
    n: Annotated[int, typer.Option("-n", min=1, help="How many lines or queries to keep.")],
    data: Annotated[
        DataFile,
        typer.Argument(
            parser=as_file,
            metavar="FILE",
            show_default=False,
            help="Text, perhaps compressed. Default: standard input.",
        ),
    ] = STDIN,
    by_query: Annotated[bool, typer.Option("--by-query", help="Keep whole queries.")] = False,
    seed: Annotated[int | None, typer.Option(min=0, help="Repeat a sample. Default: a new one.")] = None,
) -> None:
    """Print a uniform sample of lines or queries, in their order. A table keeps its header."""
    sys.stdout.buffer.writelines(flatwood.sample(data, n, by_query=by_query, seed=seed))
    sys.stdout.buffer.flush()
