"""The `flatwood bench` command."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from flatwood.cli.console import note, print_json, print_table, progress, say
from flatwood.cli.options import (
    CompiledArgument,
    JobsOption,
    JsonFlag,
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
    trust_pickle: TrustPickleFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Time `predict`: latency percentiles and throughput by batch size."""
    from flatwood.tools.benchmark import bench

    with progress() as report_stage:
        report = bench(
            compiled,
            against=against,
            data=data,
            batch_sizes=batch_sizes,
            seconds=seconds,
            n_jobs=n_jobs,
            trust_pickle=trust_pickle,
            progress=report_stage,
        )
    for text in report.notes:
        note(text)
    if as_json:
        print_json(asdict(report))
        return
    threads = {-1: "every core", 0: "1 thread", 1: "1 thread"}.get(n_jobs, f"{n_jobs} threads")
    rows = f"rows of {report.data}" if report.data else "random rows; pass --data to time real ones"
    say(f"predict({report.input}) through {report.through}, {report.isa}, {threads}, on {rows}")
    _print_timings(report.timings)


def _print_timings(results: dict[str, list[Any]]) -> None:
    ours, *others = results.values()
    header = ["rows", "p50", "p99", "rows/s"]
    lines = [[f"{t.rows:,}", _duration(t.p50), _duration(t.p99), f"{t.rows_per_second:,.0f}"] for t in ours]
    for name, theirs in zip(list(results)[1:], others, strict=True):
        header += [f"{name} p50", "p99", "speed-up"]
        for line, mine, other in zip(lines, ours, theirs, strict=True):
            line += [_duration(other.p50), _duration(other.p99), f"{other.p50 / mine.p50:,.1f}x"]
    print_table(header, lines, n_text_columns=0)


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    unit, scale = ("s", 1.0) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("us", 1e6)
    return f"{seconds * scale:.{2 if seconds * scale < 10 else 1}f} {unit}"
