"""Cuts a model that reads texts in two, as a ColumnTransformer's stacked matrix cuts a pipeline.

The kernels then see ordinary rows, sparse or dense, and know nothing of texts.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from flatwood.ir import Model, Schema, Slots
from flatwood.ir.blocks import BlockIndex
from flatwood.ir.steps import Require, Step
from flatwood.passes.drop_unused import steps_needed
from flatwood.passes.renumber import renumber

# Above any count or weight of a term, and within what every model accepts.
LARGEST_FEATURE = 1e15


@dataclass(frozen=True, eq=False)
class Split:
    """A model as steps that make a row of features, and the model that scores such rows.

    features: (n,) the slots of the whole model that are the inputs of `rest`.
    """

    steps: tuple[Step, ...]
    features: Slots
    rest: Model


def split_texts(model: Model) -> Split:
    """The cut is at `model.encoded`, or else after all the column steps."""
    if model.encoded is None:
        steps, later, features = model.columns, [], _stacked(model)
    else:
        features = model.encoded
        steps = steps_needed([s for s in model.columns if len(s.results)], features, model.n_slots)
        later = list(_later_steps(model, steps))

    inputs, index = np.arange(len(features)), BlockIndex(steps)
    marks = [math.isnan(block.absent) for block, _ in index.groups(features)]
    schema = Schema(len(features), absent=math.nan if marks and all(marks) else 0.0, text=model.schema.text)
    if model.encoded is not None:  # callers may pass features that no text gives
        later.insert(0, Require(inputs[:0], features, inputs, any(marks), LARGEST_FEATURE))
    return Split(steps, features, renumber(model, schema, features, later, model.scorers))


def as_called(model: Model) -> Model:
    """The model whose inputs are the columns that `n_features_in_`, `score_encoded` and SHAP values count."""
    return model if model.encoded is None else split_texts(model).rest


def _stacked(model: Model) -> Slots:
    """What the scorers read, in the order in which they do, but each block whole."""
    reads = np.concatenate([scorer.reads for scorer in model.scorers])
    index = BlockIndex(model.columns)
    runs = {int(at[0]): block.results for block, at in index.groups(reads)}
    dense = np.flatnonzero(index.find(reads) < 0)
    runs |= {at: reads[at : at + 1] for at in dense[np.unique(reads[dense], return_index=True)[1]].tolist()}
    return np.concatenate([runs[at] for at in sorted(runs)] or [np.zeros(1, np.int64)])


def _later_steps(model: Model, earlier: tuple[Step, ...]) -> Iterator[Step]:
    """The other column steps, but for checks of what the earlier ones make."""
    is_left = np.ones(model.n_slots, bool)
    is_left[np.concatenate([step.results for step in earlier])] = False
    for step in model.columns:
        left = is_left[step.sources if isinstance(step, Require) else step.results]
        if isinstance(step, Require) and left.any():
            yield replace(step, sources=step.sources[left], inputs=step.inputs[left])
        elif left.any():
            yield step if left.all() else step.keep(left)
