"""`flatwood bench`"""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from flatwood.cli.console import JsonFlag, TrustPickleFlag, note, print_json, print_table, progress, say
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
from flatwood.errors import ModelError

if TYPE_CHECKING:
    from flatwood.cli.timing import Timing

BATCH_SIZES = (1, 10, 100, 1000, 10_000)


def command(
    compiled: CompiledArgument,
    against: Annotated[Path | None, typer.Option(metavar="MODEL", help="Also time the source model.")] = None,
    data: Annotated[
        str | None, typer.Option(metavar="FILE", help="Time these rows, not random ones.")
    ] = None,
    batch: Annotated[
        list[int] | None, typer.Option(min=1, metavar="ROWS", help="A batch size. May be repeated.")
    ] = None,
    seconds: Annotated[float, typer.Option(min=0, help="How long to time each batch size.")] = 0.3,
    jobs: JobsOption = 1,
    header: HeaderOption = None,
    decimal: DecimalOption = None,
    first_feature: FirstFeatureOption = None,
    absent: AbsentOption = None,
    ignore: IgnoreOption = None,
    column: ColumnOption = None,
    trust_pickle: TrustPickleFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Time `predict`: latency percentiles and throughput by batch size."""
    from flatwood.cli import timing
    from flatwood.cli.compiled import CompiledFile

    file = CompiledFile(compiled)
    sizes = sorted(set(batch or BATCH_SIZES))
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
    X = timing.gather_rows(file, source, sizes[-1], with_names=against is not None)
    if too_large := [size for size in sizes if size > X.shape[0]]:
        note(f"there are only {X.shape[0]:,} rows, so batches of {too_large[0]:,} and more are left out")
        sizes = sorted({min(size, X.shape[0]) for size in sizes})

    predictor, way_in = timing.as_deployed(compiled, file)
    calls = {"flatwood": predictor.predict if jobs in (0, 1) else partial(predictor.predict, n_jobs=jobs)}
    with progress() as report_stage:
        if against:
            from flatwood import checking
            from flatwood.checking.rows.cases import take_rows
            from flatwood.frontends import import_model, xgboost
            from flatwood.frontends.subclasses import library_of

            report_stage("reading the model")
            imported = import_model(against, trust_pickle)
            # A RankLib file's oracle is our own reading of it, whose time says nothing of RankLib's.
            if imported.oracle is None or imported.model.source.library == "RankLib":
                raise ModelError(f"no installed library runs {against} faithfully; leave out --against")
            if library_of(imported.oracle.source) == "xgboost":
                xgboost.use_one_thread(imported.oracle.source)
            checking.verify_rows(imported, {predictor.info["isa"]: predictor}, take_rows(X, 0, 100))
            calls[imported.oracle.name] = imported.oracle.answers["predict"]
        results: dict[str, list[Timing]] = {name: [] for name in calls}
        for size in sizes:
            report_stage(f"timing batches of {size:,}")
            for name, call in calls.items():
                results[name].append(timing.measure(call, X, size, seconds))

    setting = {"through": way_in, "isa": predictor.info["isa"], "jobs": jobs, "input": type(X).__name__}
    if as_json:
        timings = {name: list(map(asdict, timings)) for name, timings in results.items()}
        print_json({**setting, "data": data, "timings": timings})
        return
    threads = {-1: "every core", 0: "1 thread", 1: "1 thread"}.get(jobs, f"{jobs} threads")
    rows = f"rows of {data}" if data else "random rows; pass --data to time real ones"
    say(f"predict({setting['input']}) through {way_in}, {setting['isa']}, {threads}, on {rows}")
    print_timings(results)


def print_timings(results: "dict[str, list[Timing]]") -> None:
    ours, *others = results.values()
    header = ["rows", "p50", "p99", "rows/s"]
    lines = [[f"{t.rows:,}", duration(t.p50), duration(t.p99), f"{t.rows_per_second:,.0f}"] for t in ours]
    for name, theirs in zip(list(results)[1:], others, strict=True):
        header += [f"{name} p50", "p99", "speed-up"]
        for line, mine, other in zip(lines, ours, theirs, strict=True):
            line += [duration(other.p50), duration(other.p99), f"{other.p50 / mine.p50:,.1f}x"]
    print_table(header, lines, n_text_columns=0)


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    unit, scale = ("s", 1.0) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("us", 1e6)
    return f"{seconds * scale:.{2 if seconds * scale < 10 else 1}f} {unit}"
