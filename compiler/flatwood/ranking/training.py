"""Trains a ranker from a file of graded rows."""

import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from flatwood.data.files import DataFile, FilePath, as_file
from flatwood.data.labels import RankingData, read_ranking_file
from flatwood.data.streams import is_file
from flatwood.data.svmlight import FeatureZeroError
from flatwood.errors import UsageError
from flatwood.ranking import kinds, workers
from flatwood.ranking.base import Ranker
from flatwood.ranking.metrics import Judgements, Metric
from flatwood.toolchain.outputs import check_output, replacing


@dataclass(frozen=True, eq=False)
class TrainingReport:
    """A trained ranker, and what it was trained on.

    ranker: the fitted estimator, which `compile` takes.
    rows, queries, features: the size of the training file.
    seconds: how long the reading and the training took.
    ndcg: NDCG@5 on the validation rows, or None if there were none.
    conventions: how that figure was computed.
    """

    ranker: Ranker
    rows: int
    queries: int
    features: int
    seconds: float
    ndcg: float | None
    conventions: list[str]


def train(
    data: DataFile | FilePath,
    output: FilePath | None = None,
    *,
    model: str = "extra-trees",
    valid: FilePath | None = None,
    trees: int | None = None,
    seed: int = 0,
    scheduler: str | None = None,
    settings: Mapping[str, Any] | None = None,
    keep: Collection[str] = (),
    progress: Callable[..., None] = lambda *stage: None,
) -> TrainingReport:
    """Train a ranker on a file. For rows in memory, use the estimators of `flatwood.ranking`.

    The ranker remembers the file's column names or svmlight numbering, and so does its compiled file.

    data: graded rows with their queries, as a path or a `DataFile`.
    output: a pickle to write the ranker to.
    model: "extra-trees", "random-forest", "bagged-gbrt", "lambdamart", "ranksvm" or "linear".
    valid: rows to report on, and to stop LambdaMART by. They are read with the options of `data`.
    trees: the number of trees.
    seed: the same seed gives the same model.
    scheduler: the address of a Dask cluster on which to grow forests and bags.
    settings: parameters of the estimator, by name.
    keep: columns that are features, although they look like ids.
    progress: is called with the name of each stage, and while training also with the steps done and
        their total, if that is known.
    """
    if isinstance(keep, str):
        raise UsageError(f"keep takes a list of columns, such as [{keep!r}]")
    data, started = as_file(data), time.perf_counter()
    ranker = kinds.new_ranker(model, seed, **(settings or {}))
    if trees is not None:
        if "n_estimators" not in ranker.get_params():
            raise UsageError(f"{model} has no trees; leave out --trees")
        ranker.set_params(n_estimators=trees)
    if output is not None:
        check_output(output, [data.path, valid])
    if scheduler is not None:
        ranker.check_distributes()
        workers.connect(scheduler).close()  # so that a wrong address fails before a long read

    progress(f"reading {data.path}")
    rows = _read_training_rows(data, keep)
    held_out = None if valid is None else _read_validation_rows(valid, data, rows)
    advance = partial(progress, f"training {model}")
    ranker.fit(*rows, valid=held_out, feature_names=rows.features, scheduler=scheduler, progress=advance)
    if rows.first_feature is not None:
        ranker.first_feature_, ranker.absent_feature_ = rows.first_feature, data.absent or "zero"
    if output is not None:
        with replacing(output) as draft:
            kinds.save(ranker, draft)
    seconds = time.perf_counter() - started

    ndcg, conventions = None, []
    if held_out:
        judgements = Judgements(held_out.y, held_out.qid)
        ndcg = judgements.mean(Metric(), ranker.predict(held_out.X))
        conventions = judgements.conventions([Metric()])
    n_queries = len(set(rows.qid.tolist()))
    return TrainingReport(ranker, len(rows.y), n_queries, rows.X.shape[1], seconds, ndcg, conventions)


def _read_training_rows(data: DataFile, keep: Collection[str]) -> RankingData:
    """Unless the user says otherwise, an svmlight file counts from 0 if it has a feature 0."""
    try:
        return read_ranking_file(data, keep=keep)
    except FeatureZeroError:
        if data.first_feature is not None or not is_file(data.path):
            raise
    return read_ranking_file(replace(data, first_feature=0))


def _read_validation_rows(path: FilePath, data: DataFile, training: RankingData) -> RankingData:
    """With the training file's options, numbering and columns."""
    names = training.features
    # Columns that are found by name need not stand beside the same others.
    data = replace(data, path=path, ignore=() if names else data.ignore)
    if training.first_feature is not None:
        data = replace(data, first_feature=training.first_feature)
    rows = read_ranking_file(data, training.X.shape[1], names)
    if bool(names) != bool(rows.features):
        data.note(f"{path}: only one file has column names, so columns are taken by position")
    return rows
