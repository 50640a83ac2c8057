"""A model that is being evaluated. It is compiled first, so it reads a file just as `predict` does."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from flatwood import ir
from flatwood.cli.compiled import CompiledFile, DataFile
from flatwood.cli.timing import gather_rows
from flatwood.data.judged import Columns
from flatwood.data.svmlight import read_blocks
from flatwood.driver import BuildOptions, build
from flatwood.errors import DataError
from flatwood.frontends import import_model
from flatwood.frontends.files import read_head
from flatwood.ir.arrays import Floats
from flatwood.ranking import analysis
from flatwood.ranking.evaluation import Profile, Size
from flatwood.ranking.metrics import Judgements, Metric
from flatwood_runtime.files import is_library

# The shares of a model's trees that the report measures, besides all of them.
SHARES = (0.01, 0.04, 0.15, 0.4)
PROFILED_ROWS = 20_000


class Candidate:
    """columns: their roles, if the data is a table."""

    def __init__(self, path: Path, data: DataFile, columns: Columns | None, trust_pickle: bool) -> None:
        self._data = data
        self._model: ir.Model | None = None
        if is_library(read_head(path)):
            self._file = CompiledFile(path)
        else:
            imported = import_model(path, trust_pickle)
            self._model, self._file = imported.model, compiled(imported)
        if columns is not None and self._file.names is None:
            if len(columns.features) != (width := self._file.predictor.n_features_in_):
                raise DataError(
                    f"{path} takes {width} columns by position, but {data.path} has {len(columns.features)} "
                    "besides the label and the query; leave out the others with --ignore"
                )
            self._file.names = columns.features
        self._score = analysis.ranking_scorer(self._file.predictor)

    def scores(self, scorer: analysis.Scorer | None = None) -> Floats:
        """(rows,) for the whole file, by this model or by one with the same input."""
        parts = []
        for rows in self._file.read(self._data):
            with rows.located_errors():
                parts.append((scorer or self._score)(self._file.for_predictor(rows.X)))
        return np.concatenate(parts)

    def profile(self, y: Floats, qid: NDArray[Any], scores: Floats, metric: Metric) -> Profile:
        X = gather_rows(self._file, self._data, PROFILED_ROWS, with_names=False)[:PROFILED_ROWS]
        X = self._file.dense(X) if issparse(X) else X
        everything, sample = Judgements(y, qid), Judgements(y[: len(X)], qid[: len(X)])

        def size(n_trees: int, scorer: analysis.Scorer, values: Floats) -> Size:
            seconds = analysis.seconds_per_query(scorer, X, sample.query)
            return Size(n_trees, everything.mean(metric, values), seconds)

        sizes, n_trees = {}, 0
        if self._model is not None and analysis.is_sum_of_trees(self._model):
            n_trees = count_trees(self._model)
            for share in SHARES:
                cut = analysis.first_trees(self._model, share)
                if (count := count_trees(cut)) < n_trees and count not in sizes:
                    scorer = analysis.ranking_scorer(compiled(cut).predictor)
                    sizes[count] = size(count, scorer, self.scores(scorer))
        sizes[n_trees] = size(n_trees, self._score, scores)
        importances = analysis.importances(self._score, X, sample, metric)
        return Profile(list(sizes.values()), self._feature_names(), importances, len(X))

    def _feature_names(self) -> list[str]:
        if self._file.names:
            return self._file.names
        width, first = self._file.predictor.n_features_in_, self._file.first_feature(self._data)
        if first is None:
            first = next(read_blocks(self._data.path, width, wider_rows=True)).first_feature
        return [f"feature {first + column}" for column in range(width)]


def compiled(model: object) -> CompiledFile:
    with tempfile.TemporaryDirectory(prefix="flatwood-") as folder:
        build(model, Path(folder, "model.so"), BuildOptions(python=False))
        return CompiledFile(Path(folder, "model.so"))


def count_trees(model: ir.Model) -> int:
    return sum(forest.n_trees for forest in model.forests)
