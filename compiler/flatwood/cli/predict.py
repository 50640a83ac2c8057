"""`flatwood predict`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from flatwood.cli.options import (
    ColumnOption,
    CompiledArgument,
    DecimalOption,
    FirstFeatureOption,
    HeaderOption,
    JobsOption,
)
from flatwood.errors import DataError, UsageError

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
    column: ColumnOption = None,
    jobs: JobsOption = 1,
) -> None:
    """Score a data file, and print one line for each row."""
    from flatwood.cli.answers import Audit, answer_writer
    from flatwood.cli.compiled import CompiledFile, DataFile
    from flatwood.cli.contributions import check_explains, contributions
    from flatwood.data.streams import name_of

    file = CompiledFile(compiled)
    if not hasattr(file.predictor, method):
        offered = ", ".join(name for name in Method if hasattr(file.predictor, name))
        raise UsageError(f"{compiled} has no {method}; it has {offered}")
    if explain:
        check_explains(file, compiled, method)
    audit = Audit(file)
    with answer_writer(output, [str(compiled), data]) as write:
        blocks = file.read(DataFile(data, header, decimal, first_feature, column))
        size = MAX_ANSWERS // file.predictor.info["outputs"][method] + 1
        for rows in (part for block in blocks for part in block.in_parts(size)):
            X = file.for_predictor(rows.X)
            with rows.located_errors():
                answers = getattr(file.predictor, method)(X, n_jobs=jobs or 1)
            audit.add(rows, X)
            for lines in contributions(file, rows, jobs or 1) if explain else [answers]:
                write(lines)
        if not audit.n_rows:
            raise DataError(f"{name_of(data)} has no rows")
    audit.report()
