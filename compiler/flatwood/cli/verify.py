"""`flatwood verify`"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from flatwood.cli.console import JsonFlag, TrustPickleFlag, print_json, progress, say
from flatwood.cli.options import (
    ColumnOption,
    CompiledArgument,
    DecimalOption,
    FirstFeatureOption,
    HeaderOption,
)
from flatwood.errors import DataError, MismatchError


def command(
    model: Annotated[Path, typer.Argument(help="The model that the file was compiled from.")],
    compiled: CompiledArgument,
    data: Annotated[
        str | None, typer.Option(metavar="FILE", help="Also compare on this file's rows.")
    ] = None,
    header: HeaderOption = None,
    decimal: DecimalOption = None,
    first_feature: FirstFeatureOption = None,
    column: ColumnOption = None,
    trust_pickle: TrustPickleFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Check that a compiled file gives its model's answers. Exit 1 if not."""
    from flatwood import checking
    from flatwood.cli.compiled import CompiledFile, DataFile
    from flatwood.frontends import import_model

    file, n_given = CompiledFile(compiled), 0
    try:
        with progress() as report_stage:
            report_stage("reading the model")
            imported = import_model(model, trust_pickle)
            report_stage("checking the boundary rows")
            predictors = checking.load_each_isa(compiled)
            report = checking.verify_boundaries(imported, predictors)
            for rows in file.read(DataFile(data, header, decimal, first_feature, column)) if data else ():
                report_stage(f"checking {rows.place(0)}")
                with rows.located_errors():
                    is_table = hasattr(rows.X, "column_names")
                    X = file.for_library(file.columns_of(rows.X), with_names=True) if is_table else rows.X
                    checking.verify_rows(imported, predictors, X, rows.place)
                n_given += rows.X.shape[0]
    except MismatchError as error:
        if as_json:
            print_json({"identical": False, "difference": str(error)})
        raise
    if data and not n_given:
        raise DataError(f"{data} has no rows")
    if as_json:
        print_json({"identical": True, **asdict(report), "data_rows": n_given})
    else:
        say(f"{report}\nand on {n_given:,} rows of {data}" if data else str(report))
