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
from flatwood.shrinking.examples import Examples
from flatwood.shrinking.training import trainings_of

# Objectives that aim at something other than the label's mean: a quantile, a hazard, a raw score, or
# whatever a function of the user's own does.
_OTHER_AIM = re.compile(
    r"quantile|pinball|expectile|absolute|l1|mae|mape|survival|cox|logitraw|lambda$|custom", re.IGNORECASE
)
_CLASS_CHANCES = re.compile(r"multiclass|multi:softprob")


@dataclass(frozen=True)
class Link:
    """The range that a link function keeps predictions in."""

    least: float
    most: float

    def covers(self, values: Floats) -> bool:
        return bool(self.least <= values.min() and values.max() <= self.most)


LOGIT, LOG, IDENTITY = Link(0, 1), Link(0, np.inf), Link(-np.inf, np.inf)


@dataclass(frozen=True, eq=False)
class Meaning:
    """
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
        """estimator: the model's last step, or None if no installed library reads it."""
        name, output = model.source.estimator, model.outputs["predict"]
        width, trainings = len(output.slots), list(trainings_of(estimator))
        objectives = [training.objective for training in trainings]
        meaning = partial(cls, is_monotone=any(training.is_monotone for training in trainings))
        if width > 1 and any(map(_CLASS_CHANCES.match, objectives)):
            return meaning(np.arange(width))
        if width > 1:
            raise UnsupportedModelError(f"this {name} predicts {width} values for a row; shrinking takes one")
        if isinstance(model.classes, np.ndarray):
            if not output.labels and not _decides(model):
                raise UnsupportedModelError(
                    f"this {name} predicts raw scores in place of classes; shrink its `booster_` instead"
                )
            return meaning(model.classes)
        if _decides(model):
            return meaning(np.arange(max(2, len(model.outputs["raw_scores"].slots)), dtype=output.dtype))
        extremes = _extremes(model)
        link = next((link for link in (LOGIT, LOG) if link.covers(extremes)), IDENTITY)
        return meaning(None, link, bool(objectives) and not any(map(_OTHER_AIM.search, objectives)))

    def labels(self, examples: Examples) -> NDArray[Any]:
        """Its `y`, in which a model of chances reads labels of -1 and 1 as no and yes."""
        if self.link is LOGIT and examples.qid is None and np.isin(examples.y, (-1, 1)).all():
            return examples.y.clip(0)
        return examples.y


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
