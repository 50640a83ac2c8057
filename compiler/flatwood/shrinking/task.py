"""What a model's predictions stand for. A smaller model's must stand for the same."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from flatwood import ir
from flatwood.errors import UnsupportedModelError
from flatwood.ir.arrays import Floats
from flatwood.shrinking.datasets import Dataset
from flatwood.shrinking.objectives import objectives_of

# Objectives that aim at something other than the label's mean: a quantile, a hazard, a raw score, or
# whatever a function of the user's own does.
_NOT_THE_MEAN = re.compile(
    r"quantile|pinball|expectile|absolute|l1|mae|mape|survival|cox|logitraw|lambda$|custom", re.IGNORECASE
)
_CLASS_PROBABILITIES = re.compile(r"multiclass|multi:softprob")


@dataclass(frozen=True)
class Link:
    """The range that a link function keeps predictions in."""

    least: float
    most: float

    def covers(self, values: Floats) -> bool:
        """Whether all the values lie within the range."""
        return bool(self.least <= values.min() and values.max() <= self.most)


LOGIT, LOG, IDENTITY = Link(0, 1), Link(0, np.inf), Link(-np.inf, np.inf)


@dataclass(frozen=True, eq=False)
class Task:
    """The kind of prediction that a model makes.

    classes: what it chooses among, also if it is a Booster, which calls them 0, 1 and so on.
    link: the one with the narrowest range that the model cannot leave, whatever the row. So a forest that
        averages counts has LOG, as a Poisson model does.
    predicts_label: a number that it predicts estimates the label itself, and not, say, a quantile of it.
    is_monotone: it was made to rise or fall with some column.
    """

    classes: NDArray[Any] | None = None
    link: Link = IDENTITY
    predicts_label: bool = True
    is_monotone: bool = False

    @classmethod
    def of(cls, model: ir.Model, estimator: Any) -> Self:
        """Read it from a model's outputs and objective. A model with several targets is refused.

        estimator: the model's last step, or None if no installed library reads it.
        """
        name, output = model.source.estimator, model.outputs.get("predict")
        if output is None or (_decides(model) and not has_link(model)):
            raise UnsupportedModelError(f"this {name} only transforms or clusters rows; shrink a predictor")
        width, objectives = len(output.slots), list(objectives_of(estimator))
        names = [objective.name for objective in objectives]
        task = partial(cls, is_monotone=any(objective.is_monotone for objective in objectives))
        if width > 1 and any(map(_CLASS_PROBABILITIES.match, names)):
            return task(np.arange(width))
        if width > 1:
            raise UnsupportedModelError(f"this {name} predicts {width} values for a row; shrinking takes one")
        if isinstance(model.classes, np.ndarray):
            if not output.labels and not _decides(model):
                raise UnsupportedModelError(
                    f"this {name} predicts raw scores in place of classes; shrink its `booster_` instead"
                )
            return task(model.classes)
        if _decides(model):
            return task(np.arange(max(2, len(model.outputs["raw_scores"].slots)), dtype=output.dtype))
        extremes = _extremes(model)
        link = next((link for link in (LOGIT, LOG) if link.covers(extremes)), IDENTITY)
        return task(None, link, bool(names) and not any(map(_NOT_THE_MEAN.search, names)))

    def labels(self, dataset: Dataset) -> NDArray[Any]:
        """The dataset's `y`, in which a model of probabilities reads labels of -1 and 1 as no and yes."""
        if self.link is LOGIT and dataset.qid is None and np.isin(dataset.y, (-1, 1)).all():
            return dataset.y.clip(0)
        return dataset.y


def has_link(model: ir.Model) -> bool:
    """Whether its predictions are a function of its raw scores, such as a probability."""
    return not np.array_equal(model.outputs["predict"].slots, model.outputs["raw_scores"].slots)


def _decides(model: ir.Model) -> bool:
    """Whether its prediction is the position of the best score, or a yes or no."""
    slots = model.outputs["predict"].slots
    last = (step for step in model.head if np.array_equal(step.results, slots))
    return any(getattr(step, "operation", None) in ("argmax", "greater") for step in last)


def _extremes(model: ir.Model) -> Floats:
    """The predictions if every tree gave its lowest leaf, and if every tree gave its highest."""
    if not model.scorers or any(not model.depths[step.reads].all() for step in model.head):
        return np.array([-np.inf, np.inf])  # they depend on the features themselves too
    evaluation = ir.Evaluation(model, np.zeros((2, model.schema.n_inputs)))
    for scorer in model.scorers:
        ends = np.array([[-np.inf], [np.inf]])
        if isinstance(scorer, ir.Forest) and scorer.linear is None and len(scorer.results) == 1:
            ends, leaves = np.tile(-ends, scorer.n_trees), ~scorer.is_split
            np.minimum.at(ends[0], scorer.tree[leaves], scorer.value[leaves, 0])
            np.maximum.at(ends[1], scorer.tree[leaves], scorer.value[leaves, 0])
            ends = scorer.base + ends.sum(axis=1, keepdims=True)
        evaluation.values[:, scorer.results] = ends
    with np.errstate(all="ignore"):
        return evaluation.run(model.head).read(model.outputs["predict"].slots)
