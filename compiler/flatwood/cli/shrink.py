"""`flatwood shrink`"""

import tempfile
from pathlib import Path
from typing import Annotated, Any

import typer

from flatwood.cli.console import JsonFlag, TrustPickleFlag, print_json, print_table, printable, progress, say
from flatwood.cli.evaluate import Gain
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
from flatwood.errors import DataError, FlatwoodError, UsageError


def command(
    model: Annotated[Path, typer.Argument(help="A model with trees, as `compile` takes it.")],
    data: Annotated[Path, typer.Option(help="Labelled rows to learn from: svmlight, CSV or Parquet.")],
    valid: Annotated[Path, typer.Option(help="Labelled rows that the model never saw, to measure on.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="The pickle to write.")],
    max_loss: Annotated[float, typer.Option(help="The most to give up of each metric.")] = 0.005,
    metric: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="For a ranker, as in evaluate; default: ndcg@5. For a classifier, some of "
            "accuracy,balanced-accuracy,auc,brier; default: all.",
        ),
    ] = None,
    gain: Annotated[Gain, typer.Option(help="In NDCG: the grade, or 2^grade - 1.")] = Gain.LINEAR,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also draw the frontier.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same model.")] = 0,
    label: LabelOption = None,
    query: QueryOption = None,
    ignore: IgnoreOption = None,
    header: HeaderOption = None,
    decimal: DecimalOption = None,
    first_feature: FirstFeatureOption = None,
    absent: AbsentOption = None,
    trust_pickle: TrustPickleFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Find the cheapest model that is nearly as good, and say how much it loses."""
    if not 0 <= max_loss < 1:
        raise UsageError(f"--max-loss is an amount from 0 and below 1, such as 0.005; got {max_loss:g}")
    check_files(model, data, valid, output, report)
    from flatwood.cli.candidate import compiled
    from flatwood.cli.labelled import LabelledFiles
    from flatwood.frontends import import_model
    from flatwood.ranking import Metric, kinds
    from flatwood.ranking.page import require_matplotlib
    from flatwood.shrinking import Teacher, shrink
    from flatwood.shrinking.compiled import Answers, Compiled
    from flatwood.shrinking.quality import parse_metrics

    measure = parse_metrics(metric, gain.value) if metric else Metric(gain=gain.value)
    if report:
        require_matplotlib()
    with progress() as stage:
        stage(f"reading {model}")
        teacher = Teacher(model, trust_pickle)
        is_ranking = isinstance(measure, Metric) and (metric or gain != Gain.LINEAR)
        if is_ranking and teacher.classes is not None:
            raise UsageError("a classifier is not held to a ranking metric; leave out --metric and --gain")
        first = data_file(
            data,
            header=header,
            decimal=decimal,
            first_feature=first_feature,
            absent=absent,
            label=label,
            query=query,
            ignore=ignore,
        )
        files = LabelledFiles(teacher, first)
        if (is_ranking or teacher.is_ranker) and not files.has_queries:
            raise DataError(f"{data} names no queries to rank within; give qid:ID, or a table's --query")
        stage(f"compiling {model}")
        file = compiled(teacher.imported)
        teacher.compiled = Compiled(teacher.imported, file.predictor)
        stage(f"reading {data} and {valid}")
        examples = files.read(file, data), files.read(file, valid)

        def as_shipped(small: Any) -> Answers:
            """As `compile` and `predict` would give them."""
            with tempfile.TemporaryDirectory(prefix="flatwood-") as folder:
                kinds.save(small, saved := Path(folder, output.name))
                return files.answers(compiled(import_model(saved, trust_pickle)), valid)

        outcome = shrink(
            teacher, *examples, max_loss, metric=measure, seed=seed, progress=stage, as_shipped=as_shipped
        )
        if outcome.pick:
            with replacing(output) as draft:
                kinds.save(outcome.pick.model, draft)
        if report:
            with replacing(report) as draft:
                draft.write_text(outcome.page(printable(model.name)), "utf-8", "backslashreplace")

    if as_json:
        print_json({"output": str(output) if outcome.pick else None, **outcome.as_dict()})
    else:
        table = outcome.table()
        print_table(table.header, table.rows)
        say("\n".join(["", *outcome.conventions()]))
    if not outcome.pick:
        raise FlatwoodError(f"{outcome.conclusion()}. {output} was not written")
    if not as_json:
        say(f"\n{output}: {outcome.conclusion()}")


def check_files(model: Path, data: Path, valid: Path, output: Path, report: Path | None) -> None:
    for path in data, valid:
        if str(path) == "-" or path.is_fifo():
            raise UsageError("the data is read twice, so it must be a file, not a pipe")
        path.open("rb").close()  # so that a wrong name fails before a long build
    for path in filter(None, [output, report]):
        check_output(path, [model, data, valid])
    if report and report.resolve() == output.resolve():
        raise UsageError(f"{output} cannot be both the model and the report; choose another name")
