"""`flatwood predict`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from flatwood.cli.options import (
    AbsentOption,
    ColumnOption,
    CompiledArgument,
    DecimalOption,
    FirstFeatureOption,
    HeaderOption,
    IgnoreOption,
    JobsOption,
    data_file,
)
from flatwood.errors import UsageError

# A block of short rows is small, but each may get a score for thousands of classes.
MAX_ANSWERS = 1 << 20


class Method(StrEnum):
    PREDICT = "predict"
    PREDICT_PROBA = "predict_proba"
    RAW_SCORES = "raw_scores"
    DECISION_FUNCTION = "decision_function"
    SCORE_SAMPLES = "score_samples"


def command(
    compiled: CompiledArgument,
    data: Annotated[str, typer.Argument(help="A CSV, TSV, Parquet, svmlight or text file; - is stdin.")],
    output: Annotated[Path | None, typer.Option("-o", "--output", help="Write here, not to stdout.")] = None,
    method: Annotated[Method, typer.Option(help="What to print for each row.")] = Method.PREDICT,
    explain: Annotated[
        bool, typer.Option("--explain", help="Print each column's SHAP value, then the expected value.")
    ] = False,
    header: HeaderOption = None,
    decimal: DecimalOption = None,
    first_feature: FirstFeatureOption = None,
    absent: AbsentOption = None,
    ignore: IgnoreOption = None,
    column: ColumnOption = None,
    jobs: JobsOption = 1,
) -> None:
    """Score a data file, and print one line for each row."""
    from flatwood.cli.answers import answer_writer
    from flatwood.cli.compiled import CompiledFile
    from flatwood.cli.contributions import check_explains, contributions

    file = CompiledFile(compiled)
    if not hasattr(file.predictor, method):
        offered = ", ".join(name for name in Method if hasattr(file.predictor, name))
        raise UsageError(f"{compiled} has no {method}; it has {offered}")
    if explain:
        check_explains(file, compiled, method)
    source = data_file(
        data,
        header=header,
        decimal=decimal,
        first_feature=first_feature,
        column=column,
        absent=absent,
        ignore=ignore,
    )
    with answer_writer(output, [str(compiled), data]) as write:
        blocks = file.read(source, "shap_values" if explain else "raw_scores")
        size = MAX_ANSWERS // file.predictor.info["outputs"][method] + 1
        for rows in (part for block in blocks for part in block.in_parts(size)):
            with rows.located_errors():
                answers = getattr(file.predictor, method)(rows.X, n_jobs=jobs or 1)
            for lines in contributions(file, rows, jobs or 1) if explain else [answers]:
                write(lines)
