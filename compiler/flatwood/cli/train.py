"""The `flatwood train` command."""

import ast
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import flatwood
from flatwood.cli.console import print_json, progress, say
from flatwood.cli.options import JsonFlag, SeedOption, reads_labelled_rows
from flatwood.data.files import DataFile, as_file
from flatwood.errors import UsageError


class Kind(StrEnum):
    """The values of `--model`."""

    EXTRA_TREES = "extra-trees"
    RANDOM_FOREST = "random-forest"
    BAGGED_GBRT = "bagged-gbrt"
    LAMBDAMART = "lambdamart"
    RANKSVM = "ranksvm"
    LINEAR = "linear"


@reads_labelled_rows
def command(
    data: Annotated[
        DataFile, typer.Argument(parser=as_file, help="Graded rows: svmlight or LETOR text, CSV or Parquet.")
    ],
    output: Annotated[Path, typer.Option("-o", "--output", help="The pickle to write.")],
    model: Annotated[Kind, typer.Option(help="The kind of ranker.")] = Kind.EXTRA_TREES,
    valid: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Rows to report on, and to stop LambdaMART by.")
    ] = None,
    trees: Annotated[int | None, typer.Option(min=1, help="The number of trees.")] = None,
    seed: SeedOption = 0,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Grow forests and bags on this Dask cluster.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A parameter of the estimator. May be repeated."),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option("--feature", metavar="COLUMN", help="A feature that looks like an id. May be repeated."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Train a ranker that `flatwood compile` takes."""
    parsed_settings = _parse_settings(settings or [])

    with progress() as report_stage:
        report = flatwood.train(
            data,
            output,
            model=model.value,
            valid=valid,
            trees=trees,
            seed=seed,
            scheduler=scheduler,
            settings=parsed_settings,
            keep=keep or (),
            progress=report_stage,
        )
    counts = {
        "trees": report.ranker.n_trees_,
        "rows": report.rows,
        "queries": report.queries,
        "features": report.features,
    }
    if as_json:
        quality = {"valid": {"ndcg@5": report.ndcg, "conventions": report.conventions}} if valid else {}
        print_json({"model": model.value, "output": output, **counts, "seconds": report.seconds, **quality})
        return
    sizes = ", ".join(f"{count:,} {noun}" for noun, count in counts.items() if count)
    say(f"{model}: {sizes} -> {output} ({report.seconds:.1f} s)")
    if valid:
        say(f"ndcg@5 on {valid}: {report.ndcg:.4f}; {'; '.join(report.conventions)}")


def _parse_settings(pairs: list[str]) -> dict[str, Any]:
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
