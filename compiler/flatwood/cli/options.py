"""The arguments and options of the commands that read a data file."""

from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import typer

from flatwood.cli.console import note
from flatwood.data.files import DataFile, FilePath


class Absent(StrEnum):
    ZERO = "zero"
    MISSING = "missing"


CompiledArgument = Annotated[Path, typer.Argument(help="A file made by `flatwood compile`.")]
HeaderOption = Annotated[
    bool | None,
    typer.Option("--header/--no-header", help="Whether a CSV file has a header, if it could be either."),
]
DecimalOption = Annotated[
    str | None, typer.Option(metavar=".|,", help="A CSV file's decimal mark, if it could be either.")
]
FirstFeatureOption = Annotated[
    int | None, typer.Option(metavar="0|1", help="The number of the first column in an svmlight file.")
]
AbsentOption = Annotated[
    Absent | None, typer.Option(help="What a feature that an svmlight line leaves out is.")
]
LabelOption = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="In a table, the grades. Default: label, grade, ...")
]
QueryOption = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="In a table, the queries. Default: qid, query, ...")
]
IgnoreOption = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="In a table, not a feature. May be repeated.")
]
ColumnOption = Annotated[
    str | None, typer.Option(metavar="NAME|NUMBER", help="For a text model: the column that holds the texts.")
]
JobsOption = Annotated[int, typer.Option("-j", "--jobs", min=-1, help="Threads to use; -1 is every core.")]


def data_file(
    path: FilePath, *, absent: Absent | None = None, ignore: list[str] | None = None, **options: Any
) -> DataFile:
    """The file as these options describe it. A note on it is printed once, however often it is read."""
    meaning = absent.value if absent else None
    return DataFile(path, absent=meaning, ignore=tuple(ignore or ()), note=cache(note), **options)
