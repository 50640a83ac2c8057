"""`flatwood verify`"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from flatwood.cli.console import JsonFlag, TrustPickleFlag, print_json, progress, say
from flatwood.cli.options import (
    AbsentOption,
    ColumnOption,
    CompiledArgument,
    DecimalOption,
    FirstFeatureOption,
    HeaderOption,
    IgnoreOption,
    data_file,
)
from flatwood.errors import MismatchError


def command(
    model: Annotated[Path, typer.Argument(help="The model that the file was compiled from.")],
    compiled: CompiledArgument,
    data: Annotated[
        str | None, typer.Option(metavar="FILE", help="Also compare on this file's rows.")
    ] = None,
    header: HeaderOption = None,
    decimal: DecimalOption = None,
    first_feature: FirstFeatureOption = None,
    absent: AbsentOption = None,
    ignore: IgnoreOption = None,
    column: ColumnOption = None,
    trust_pickle: TrustPickleFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Check that a compiled file gives its model's answers. Exit 1 if not."""
    from flatwood import checking
    from flatwood.cli.compiled import CompiledFile
    from flatwood.frontends import import_model

    file, n_given = CompiledFile(compiled), 0
    source = (
        data_file(
            data,
            header=header,
            decimal=decimal,
            first_feature=first_feature,
            column=column,
            absent=absent,
            ignore=ignore,
        )
        if data
        else None
    )
    try:
        with progress() as report_stage:
            report_stage("reading the model")
            imported = import_model(model, trust_pickle)
            report_stage("checking the boundary rows")
            predictors = checking.load_each_isa(compiled)
            report = checking.verify_boundaries(imported, predictors)
            for rows in file.read(source) if source else ():
                report_stage(f"checking {rows.place(0)}")
                with rows.located_errors():
                    checking.verify_rows(imported, predictors, file.for_library(rows.X), rows.place)
                n_given += rows.X.shape[0]
    except MismatchError as error:
        if as_json:
            print_json({"identical": False, "difference": str(error)})
        raise
    if as_json:
        print_json({"identical": True, **asdict(report), "data_rows": n_given})
    else:
        say(f"{report}\nand on {n_given:,} rows of {data}" if data else str(report))
