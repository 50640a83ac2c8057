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
    from flatwood.cli.compiled import load_errors

    rows = (
        None
        if data is None
        else data_file(
            data,
            header=header,
            decimal=decimal,
            first_feature=first_feature,
            column=column,
            absent=absent,
            ignore=ignore,
        )
    )
    try:
        with load_errors(), progress() as report_stage:
            report_stage("checking the answers")
            report = checking.verify(model, compiled, rows, trust_pickle)
    except MismatchError as error:
        if as_json:
            print_json({"identical": False, "difference": str(error)})
        raise
    if as_json:
        print_json({"identical": True, **asdict(report)})
    else:
        say(str(report))
