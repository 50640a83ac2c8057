"""`flatwood train`"""

import ast
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from flatwood.cli.console import JsonFlag, print_json, progress, say
from flatwood.cli.judged import IgnoreOption, LabelOption, QueryOption, check_output, replacing
from flatwood.cli.options import DecimalOption, FirstFeatureOption
from flatwood.errors import UsageError

if TYPE_CHECKING:
    from flatwood.data.judged import Judged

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
    decimal: DecimalOption = None,
    first_feature: FirstFeatureOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Train a ranker that `flatwood compile` takes."""
    if trees is not None and model in (Kind.LINEAR, Kind.RANKSVM):
        raise UsageError(f"{model} has no trees; leave out --trees")
    check_output(output, [data, valid])
    from flatwood.data.judged import columns_of, is_table, read_ranking
    from flatwood.ranking import Judgements, Metric, kinds, workers

    started = time.perf_counter()
    chosen = parse_settings(settings or []) | ({"n_estimators": trees} if trees else {})
    ranker = kinds.new_ranker(model.value, seed, **chosen)
    if scheduler is not None:
        ranker.check_distributes()
        workers.connect(scheduler).close()  # so that a wrong address fails before a long read

    with progress() as stage:
        stage(f"reading {data}")
        names = columns_of(data, label, query, ignore or []).features if is_table(data) else None
        layout: dict[str, Any] = {"label": label, "query": query, "features": names, "decimal": decimal}
        rows, first_feature = read_training_file(data, first_feature, layout)
        width = rows.X.shape[1]
        held_out = read_ranking(valid, width, first_feature=first_feature, **layout) if valid else None
    with progress_bar(f"training {model}") as advance:
        ranker.fit(*rows, valid=held_out, feature_names=names, scheduler=scheduler, progress=advance)
    if names is None:
        ranker.first_feature_ = first_feature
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


def read_training_file(path: Path, first_feature: int | None, layout: dict[str, Any]) -> tuple["Judged", int]:
    """The rows, and the number of their first feature, which then holds for every other file."""
    from flatwood.data.judged import read_ranking
    from flatwood.data.svmlight import FeatureZeroError

    if first_feature is None:
        try:
            return read_ranking(path, first_feature=1, **layout), 1
        except FeatureZeroError:
            if not path.is_file():  # a pipe cannot be read again
                raise
            first_feature = 0
    return read_ranking(path, first_feature=first_feature, **layout), first_feature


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
