"""The arguments and options of the commands that score a data file."""

from pathlib import Path
from typing import Annotated

import typer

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
ColumnOption = Annotated[
    str | None, typer.Option(metavar="NAME|NUMBER", help="For a text model: the column that holds the texts.")
]
JobsOption = Annotated[int, typer.Option("-j", "--jobs", min=-1, help="Threads to use; -1 is every core.")]
