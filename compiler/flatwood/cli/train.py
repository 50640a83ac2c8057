"""`flatwood train`"""

import ast
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from flatwood.cli.console import JsonFlag, print_json, progress, say
from flatwood.cli.options import (
    AbsentOption,
    DecimalOption,
    FirstFeatureOption,
    HeaderOption,
    IgnoreOption,
    LabelOption,
    QueryOption,
    data_file,
)
from flatwood.cli.outputs import check_output, replacing
from flatwood.data.files import DataFile
from flatwood.errors import UsageError

if TYPE_CHECKING:
    from flatwood.data.labels import RankingData

SECONDS_BETWEEN_LINES = 5


class Kind(StrEnum):
    EXTRA_TREES = "extra-trees"
    RANDOM_FOREST = "random-forest"
    BAGGED_GBRT = "bagged-gbrt"
    LAMBDAMART = "lambdamart"
    RANKSVM = "ranksvm"
    LINEAR = "linear"


def command(
    data: Annotated[Path, typer.Argument(help="Judged rows: svmlight or LETOR text, CSV or Parquet.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="The pickle to write.")],
    model: Annotated[Kind, typer.Option(help="The kind of ranker.")] = Kind.EXTRA_TREES,
    valid: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Rows to report on, and to stop LambdaMART by.")
    ] = None,
    trees: Annotated[int | None, typer.Option(min=1, help="The number of trees.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same model.")] = 0,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Grow forests and bags on this Dask cluster.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A parameter of the estimator. May be repeated."),
    ] = None,
    label: LabelOption = None,
    query: QueryOption = None,
    ignore: IgnoreOption = None,
    trusted: Annotated[
        list[str] | None,
        typer.Option("--feature", metavar="COLUMN", help="A feature that looks like an id. May be repeated."),
    ] = None,
    header: HeaderOption = None,
    decimal: DecimalOption = None,
    first_feature: FirstFeatureOption = None,
    absent: AbsentOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Train a ranker that `flatwood compile` takes."""
    if trees is not None and model in (Kind.LINEAR, Kind.RANKSVM):
        raise UsageError(f"{model} has no trees; leave out --trees")
    check_output(output, [data, valid])
    from flatwood.data.labels import read_ranking_file
    from flatwood.ranking import Judgements, Metric, kinds, workers

    started = time.perf_counter()
    chosen = parse_settings(settings or []) | ({"n_estimators": trees} if trees else {})
    ranker = kinds.new_ranker(model.value, seed, **chosen)
    if scheduler is not None:
        ranker.check_distributes()
        workers.connect(scheduler).close()  # so that a wrong address fails before a long read

    with progress() as stage:
        stage(f"reading {data}")
        source = data_file(
            data,
            header=header,
            decimal=decimal,
            first_feature=first_feature,
            absent=absent,
            label=label,
            query=query,
            ignore=ignore,
        )
        rows, held_out = read_training_file(source, trusted or []), None
        width, names = rows.X.shape[1], rows.features
        if rows.first_feature is not None:
            source = replace(source, first_feature=rows.first_feature)
        if valid:
            # Columns that are found by name need not stand beside the same others.
            held_out = read_ranking_file(
                replace(source, path=valid, ignore=() if names else source.ignore), width, names
            )
            if bool(names) != bool(held_out.features):
                source.note(f"{valid}: only one file has column names, so columns are taken by position")
    with progress_bar(f"training {model}") as advance:
        ranker.fit(*rows, valid=held_out, feature_names=names, scheduler=scheduler, progress=advance)
    if rows.first_feature is not None:
        ranker.first_feature_, ranker.absent_feature_ = rows.first_feature, source.absent or "zero"
    with replacing(output) as draft:
        kinds.save(ranker, draft)

    report: dict[str, Any] = {
        "model": model.value,
        "output": str(output),
        "rows": len(rows.y),
        "queries": len(set(rows.qid.tolist())),
        "features": width,
        "trees": ranker.n_trees_,
        "seconds": time.perf_counter() - started,
    }
    counts = ", ".join(
        f"{report[key]:,} {key}" for key in ("trees", "rows", "queries", "features") if report[key]
    )
    lines = [f"{model}: {counts} -> {output} ({report['seconds']:.1f} s)"]
    if held_out:
        judgements, metric = Judgements(held_out.y, held_out.qid), Metric()
        value, conventions = (
            judgements.mean(metric, ranker.predict(held_out.X)),
            judgements.conventions([metric]),
        )
        report["valid"] = {str(metric): value, "conventions": conventions}
        lines.append(f"{metric} on {valid}: {value:.4f}; {'; '.join(conventions)}")
    if as_json:
        print_json(report)
    else:
        say("\n".join(lines))


def read_training_file(data: DataFile, trusted: list[str]) -> "RankingData":
    """Unless the user says otherwise, an svmlight file counts from 0 if it has a feature 0."""
    from flatwood.data.labels import read_ranking_file
    from flatwood.data.streams import is_file
    from flatwood.data.svmlight import FeatureZeroError

    try:
        return read_ranking_file(data, trusted=trusted)
    except FeatureZeroError:
        if data.first_feature is not None or not is_file(data.path):
            raise
    return read_ranking_file(replace(data, first_feature=0))


def parse_settings(pairs: list[str]) -> dict[str, Any]:
    settings = {}
    for pair in pairs:
        name, _, text = pair.partition("=")
        if not name or not text:
            raise UsageError(f"--set takes NAME=VALUE, such as min_samples_leaf=20; got {pair!r}")
        try:
            settings[name] = ast.literal_eval(text)
        except (ValueError, SyntaxError):
            settings[name] = text
    return settings


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int | None], None]]:
    """A bar on a terminal. Elsewhere, a line now and then once the work has proved long."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        columns = *Progress.get_default_columns(), MofNCompleteColumn()
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(title, total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)
        return
    last = time.monotonic()
    with progress() as stage:

        def advance(done: int, total: int | None) -> None:
            nonlocal last
            if time.monotonic() - last > SECONDS_BETWEEN_LINES:
                last = time.monotonic()
                stage(f"{title}: {done:,} of {total:,}" if total else f"{title}: step {done:,}")

        yield advance
