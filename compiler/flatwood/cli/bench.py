"""The `flatwood bench` command."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import flatwood
from flatwood.cli.console import note, print_json, progress, say
from flatwood.cli.options import (
    CompiledArgument,
    JobsOption,
    JsonFlag,
    KeyOption,
    TrustPickleFlag,
    reads_rows,
)
from flatwood.data.files import DataFile, as_file


@reads_rows
def command(
    compiled: CompiledArgument,
    against: Annotated[Path | None, typer.Option(metavar="MODEL", help="Also time the source model.")] = None,
    data: Annotated[
        DataFile | None,
        typer.Option(parser=as_file, metavar="FILE", help="Time these rows, not random ones."),
    ] = None,
    batch_sizes: Annotated[
        list[int] | None,
        typer.Option(
            "--batch", min=1, metavar="ROWS", help="A batch size. May be repeated. Default: 1 to 10,000."
        ),
    ] = None,
    seconds: Annotated[float, typer.Option(min=0, help="How long to time each batch size.")] = 0.3,
    n_jobs: JobsOption = 1,
    key: KeyOption = None,
    trust_pickle: TrustPickleFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Time `predict`: latency percentiles and throughput by batch size."""
    with progress() as report_stage:
        report = flatwood.bench(
            compiled,
            against=against,
            data=data,
            batch_sizes=batch_sizes,
            seconds=seconds,
            n_jobs=n_jobs,
            key=key,
            trust_pickle=trust_pickle,
            progress=report_stage,
        )
    for text in report.notes:
        note(text)
    if as_json:
        print_json(asdict(report))
    else:
        say(str(report))
