"""The `flatwood predict` command."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import flatwood
from flatwood.cli.options import CompiledArgument, JobsOption, reads_rows
from flatwood.data.files import DataFile, as_file


class Method(StrEnum):
    """The values of `--method`."""

    PREDICT = "predict"
    PREDICT_PROBA = "predict_proba"
    RAW_SCORES = "raw_scores"
    DECISION_FUNCTION = "decision_function"
    SCORE_SAMPLES = "score_samples"
    TRANSFORM = "transform"


@reads_rows
def command(
    compiled: CompiledArgument,
    data: Annotated[
        DataFile,
        typer.Argument(parser=as_file, help="A CSV, TSV, Parquet, svmlight or text file; - is stdin."),
    ],
    output: Annotated[Path | None, typer.Option("-o", "--output", help="Write here, not to stdout.")] = None,
    method: Annotated[Method, typer.Option(help="What to print for each row.")] = Method.PREDICT,
    explain: Annotated[
        bool, typer.Option("--explain", help="Print each column's SHAP value, then the expected value.")
    ] = False,
    n_jobs: JobsOption = 1,
) -> None:
    """Score a data file, and print one line for each row."""
    flatwood.predict(
        compiled, data, output or sys.stdout, method=method.value, explain=explain, n_jobs=n_jobs
    )
