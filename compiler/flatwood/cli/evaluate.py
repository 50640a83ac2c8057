"""`flatwood evaluate`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from flatwood.cli.console import JsonFlag, TrustPickleFlag, print_json, print_table, printable, progress, say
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
from flatwood.errors import DataError, UsageError


class Gain(StrEnum):
    LINEAR = "linear"
    EXPONENTIAL = "exponential"


def command(
    models: Annotated[
        list[Path], typer.Argument(help="Models or compiled files. The first is the baseline.")
    ],
    data: Annotated[Path, typer.Option(help="Judged rows: svmlight or LETOR text, CSV or Parquet.")],
    metric: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME[@K]", help="ndcg, map, mrr or err. May be repeated. Default: ndcg@5."),
    ] = None,
    gain: Annotated[Gain, typer.Option(help="In NDCG: the grade, or 2^grade - 1.")] = Gain.LINEAR,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also write a page of charts.")
    ] = None,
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
    """Measure how well models rank judged rows, with confidence intervals and paired differences."""
    from flatwood.cli.candidate import Candidate
    from flatwood.data.labels import read_labels
    from flatwood.ranking import Judgements, Metric
    from flatwood.ranking.evaluation import Evaluation
    from flatwood.ranking.page import require_matplotlib

    metrics = [Metric.parse(text, gain.value) for text in metric or ["ndcg@5"]]
    if report:
        check_output(report, [data, *models])
        require_matplotlib()
    if str(data) == "-" or data.is_fifo():
        raise UsageError("the data is read once for each model, so it must be a file, not a pipe")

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
        labels = read_labels(source)
        y, qid = labels.y, labels.qid
        assert qid is not None
        try:
            judgements = Judgements(y, qid)
            judgements.check_measurable()
        except DataError as error:
            raise DataError(f"{data}: {error}") from None
        scores, profiles = [], []
        for path in models:
            stage(f"scoring with {path}")
            candidate = Candidate(path, labels.data, labels.features, trust_pickle)
            scores.append(candidate.scores())
            if report:
                stage(f"measuring the trees and features of {path}")
                profiles.append(candidate.profile(y, qid, scores[-1], metrics[0]))
        evaluation = Evaluation(judgements, metrics, short_names(models), scores)
        if report:
            with replacing(report) as draft:
                draft.write_text(evaluation.page(str(data), profiles), "utf-8", "backslashreplace")

    if as_json:
        print_json({"data": str(data), **evaluation.as_dict()})
        return
    say(f"{data}: {evaluation.size}\n")
    for table in evaluation.tables():
        print_table(table.header, table.rows)
        say()
    say("\n".join(evaluation.conventions))


def short_names(paths: list[Path]) -> list[str]:
    """Without their folders, unless those tell them apart."""
    names = [path.name for path in paths]
    return [printable(str(path) if names.count(path.name) > 1 else path.name) for path in paths]
