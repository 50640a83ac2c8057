"""How good a model's answers are: one value for each query or row, whose mean is the metric."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flatwood.errors import DataError
from flatwood.ir.arrays import Floats
from flatwood.ranking.bootstrap import Interval, intervals
from flatwood.ranking.metrics import Judgements, Metric

# A fault that spoils up to 3 in n cases can easily be absent from a sample of n (the "rule of three").
# The bootstrap cannot resample what it never saw: where two models happen to agree, its interval is empty.
UNSEEN_CASES = 3


@dataclass(frozen=True, eq=False)
class Examples:
    """
    X: (rows, inputs) floats, in which every category is its code, as `Predictor.encode` gives them.
    y: (rows,) grades, numbers, or positions among the model's classes.
    qid: (rows,) for a ranker, each row's query.
    absent_is_nan: X holds NaN where a sparse file stored nothing.
    """

    X: Floats
    y: NDArray[Any]
    qid: NDArray[Any] | None = None
    absent_is_nan: bool = False


class Quality:
    """Accuracy if there are classes, else a ranking metric if there are queries, else R^2.

    name, unit: such as "ndcg@5" and "queries".
    """

    def __init__(
        self, examples: Examples, classes: NDArray[Any] | None, metric: Metric | None = None
    ) -> None:
        self._y, self._classes, self._metric = examples.y, classes, metric or Metric()
        self._judgements = None
        if classes is not None:
            self.name, self.unit = "accuracy", "rows"
        elif examples.qid is not None:
            self._judgements = Judgements(examples.y, examples.qid)
            self.name, self.unit = str(self._metric), "queries"
        else:
            self.name, self.unit = "R^2", "rows"
        if classes is None and np.ptp(examples.y) == 0:
            raise DataError(f"every validation row has the label {examples.y[0]:g}, so all models tie")

    def of(self, predictions: NDArray[Any]) -> Floats:
        """(units,) from what a model's `predict` returns."""
        predictions = predictions.ravel()
        if self._classes is not None:
            return np.asarray(predictions == self._classes[self._y], np.float64)
        if self._judgements:
            return self._judgements.per_query(self._metric, predictions)
        return np.asarray(1 - (predictions - self._y) ** 2 / self._y.var(), np.float64)


def losses(baseline: Floats, others: Floats, seed: int) -> list[Interval]:
    """How far each row of `others`, (models, units), falls short of `baseline`, unit by unit."""
    least = UNSEEN_CASES / len(baseline)
    return [
        Interval(found.mean, min(found.mean - least, found.low), max(found.mean + least, found.high))
        for found in intervals(baseline - others, seed)
    ]


def rough_top(loss: Floats) -> float:
    """A quick figure, with room to spare, that the interval of `loss`, (units,), is unlikely to pass."""
    return float(loss.mean() + max(2.2 * loss.std() / np.sqrt(len(loss)), UNSEEN_CASES / len(loss)))
